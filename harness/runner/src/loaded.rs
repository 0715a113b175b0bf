//! The rows that a study copies into servers that read no files: once, for all rounds and variants.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_engines::{Launch, Resolved, Store, loads_rows, resolve};
use layoutbench_layouts::LayoutData;
use layoutbench_session::{Fault, Session};
use layoutbench_spec::Variant;

use crate::Plan;

/// By engine, the process that has loaded the rows and drops them when it ends, or why it could not load them.
#[derive(Default)]
pub struct Loaded(HashMap<String, Result<Session, Fault>>);

impl Loaded {
    pub fn new(plan: &Plan, data: &IndexMap<String, LayoutData>, progress: &ProgressBar) -> Result<Self> {
        let mut owners = HashMap::new();
        for engine in plan.configs.iter().map(|config| &config.engine).unique() {
            let Some(layout) = layout_to_load(plan, engine)? else { continue };
            progress.set_message(format!("rows into {engine}"));
            let owner = match load(plan, engine, &data[layout]) {
                Ok(session) => Ok(session),
                Err(error) => Err(error.downcast()?),
            };
            owners.insert(engine.clone(), owner);
        }
        Ok(Self(owners))
    }

    /// The launch in whose schema the engine's rows lie. `None` if each of its processes registers the tables itself.
    pub fn owner(&self, engine: &str) -> Result<Option<&Launch>, Fault> {
        let owner = self.0.get(engine).map(|owner| owner.as_ref().map_err(Fault::clone)).transpose()?;
        Ok(owner.map(|session| &*session.launch))
    }
}

/// `None` unless the engine copies rows into a server, and can run one of its configurations.
fn layout_to_load<'a>(plan: &'a Plan, engine: &str) -> Result<Option<&'a str>> {
    // This costs much less than a launch for each configuration.
    if !loads_rows(engine, &plan.workload.engines[engine])? {
        return Ok(None);
    }
    for config in plan.configs.iter().filter(|config| config.engine == engine) {
        if plan.local_launch(config)?.is_some_and(|launch| launch.loads_into_server()) {
            return Ok(Some(config.layout.as_str()));
        }
    }
    Ok(None)
}

fn load(plan: &Plan, engine: &str, layout: &LayoutData) -> Result<Session> {
    let format = layout.tables.first().map(|table| table.format).unwrap_or_default();
    // No variant's settings may shape the tables that all variants read.
    match resolve(engine, &plan.workload.engines[engine], &Variant::default(), format, &[], &Store::default())? {
        Resolved::Launch(launch) => Session::start(launch, &layout.tables, plan.workload.timeout),
        Resolved::Unsupported(reason) => Err(Fault::unsupported(reason).into()),
    }
}
