//! An engine process together with the store that it reads: a disk, a user's bucket, or a meter of its own.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use layoutbench_engines::Store;
use layoutbench_layouts::LayoutData;
use layoutbench_meter::Meter;
use layoutbench_results::{Config, Traffic};
use layoutbench_session::Session;
use layoutbench_storage::environment;

use crate::Plan;
use crate::loaded::Loaded;

/// A session, and the meter that lives as long. Each process has its own, so that the counts are its alone.
pub struct Served {
    // It ends first, while its store still answers.
    pub session: Session,
    pub meter: Option<Meter>,
    /// What registering the tables asked of the meter.
    pub register_traffic: Option<Traffic>,
}

/// Starts the engine of `config`, and registers the tables of its `layout`, unless it has them `loaded`.
pub fn start(plan: &Plan, loaded: &Loaded, layout: &LayoutData, config: &Config) -> Result<Served> {
    let simulated = layout.bucket.clone().zip(layout.record.storage.clone());
    let meter = simulated.map(|(bucket, profile)| Meter::start(bucket, profile)).transpose()?;
    let store = match (&meter, layout.tables.first()) {
        (Some(meter), _) => Store::meter(meter.variables()),
        (None, Some(table)) => Store::of(&table.location, environment("AWS_")),
        (None, None) => Store::default(),
    };
    let table_formats: Vec<_> = layout.tables.iter().map(|table| table.table_format).collect();
    let mut launch = plan.launch(config, &table_formats, &store)?;
    let mut tables = layout.tables.as_slice();
    if let Some(owner) = loaded.owner(&config.engine)? {
        launch.join(owner);
        tables = &[];
    }
    let session = Session::start(launch, tables, plan.workload.timeout)?;
    let register_traffic = meter.as_ref().map(|meter| meter.take().traffic);
    Ok(Served { session, meter, register_traffic })
}

impl Deref for Served {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Served {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}
