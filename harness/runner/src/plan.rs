//! A workload that has been checked against its dataset, queries and engines. Making one writes nothing.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_answers::check_csv;
use layoutbench_engines::{Launch, Resolved, Store};
use layoutbench_generate::check_layout;
use layoutbench_layouts::{Builder, ExistingLayout, open_existing};
use layoutbench_querylog::{Dialects, History};
use layoutbench_results::{Config, LayoutRecord};
use layoutbench_session::{Fault, Session, unless_fault};
use layoutbench_spec::{Builtins, Layout, Suite, TableFormat, Workload, WorkloadFile, unknown};
use layoutbench_tables::Source;

use crate::names;

pub struct Plan {
    pub workload: Workload,
    pub suite: Suite,
    /// Of the statements in the suite's `spreads`.
    pub log_dialects: Dialects,
    /// The tables to generate and register.
    pub tables: Vec<String>,
    /// By layout, then engine, then variant.
    pub configs: Vec<Config>,
    source: Box<dyn Source>,
    existing: IndexMap<String, ExistingLayout>,
}

impl Plan {
    pub fn new(file: &WorkloadFile, builtins: &Builtins) -> Result<Self> {
        let mut workload = file.workload.clone();
        if let Some(folder) = &file.folder {
            workload.engines.values_mut().for_each(|options| options.anchor(folder));
        }
        let dataset = match file.folder.as_ref().map(|folder| folder.join(&workload.dataset)) {
            Some(path) if path.exists() && !builtins.names("datasets").contains(&workload.dataset.as_str()) => {
                path.to_string_lossy().into_owned()
            }
            _ => workload.dataset.clone(),
        };
        let mut suite = file.suite(builtins)?;
        let history = file.at(&["queries"], History::read(&suite.log_files))?;
        let named = names::wanted_tables(&workload, &suite, &history);
        let source = layoutbench_datasets::open_tables(&dataset, workload.scale, workload.growth, builtins, &named);
        let source = file.at(&["dataset"], source)?;
        let suppliers = source.tables().iter().find(|table| table.name.eq_ignore_ascii_case("supplier"));
        suite.fit_tpch(suppliers.map(|table| table.rows), layoutbench_datasets::is_tpch_at_scale_1(&*source));
        file.at(&["queries"], suite.localize(&mut names::catalog(&workload, &*source)))?;
        let mut log_dialects = Dialects::new();
        if !suite.log_files.is_empty() {
            let (usable, local) = (names::catalog_for_logs(&workload, &*source), names::catalog(&workload, &*source));
            log_dialects = file.at(&["queries"], history.add_to(&mut suite, &usable, &local))?;
            file.weigh(&mut suite)?;
        }
        let tables = file.at(&["tables"], choose_tables(&workload, &*source, &mut suite))?;
        let existing = open_existing(file, &mut workload, &*source, &tables)?;
        let plan = Self { configs: configs(&workload), workload, suite, log_dialects, tables, source, existing };
        plan.check(file)?;
        Ok(plan)
    }

    /// The workload to store, which holds no credential.
    pub fn recorded_workload(&self) -> Result<Workload> {
        layoutbench_engines::recorded(&self.workload)
    }

    pub fn source(&self) -> &dyn Source {
        &*self.source
    }

    /// Writes or reuses the layouts below `data`, for a caller that needs their sizes before it can take samples.
    pub fn write_layouts(&self, data: &Path, progress: &ProgressBar) -> Result<Vec<LayoutRecord>> {
        Ok(self.layouts().build(&self.configs, data, progress)?.into_values().map(|layout| layout.record).collect())
    }

    /// Fails if `folder`, which is to be written, lies among the user's tables.
    pub fn require_apart(&self, folder: &Path) -> Result<()> {
        self.layouts().require_apart(folder)
    }

    pub(crate) fn layouts(&self) -> Builder<'_> {
        Builder { workload: &self.workload, source: &*self.source, tables: &self.tables, existing: &self.existing }
    }

    fn check(&self, file: &WorkloadFile) -> Result<()> {
        for (name, layout) in self.workload.layouts.iter().filter(|(_, layout)| layout.existing.is_none()) {
            file.at(&["layouts", name], self.check_layout(layout))?;
        }
        for query in &self.suite.queries {
            let checked = self.suite.answers.get(&query.name).map(|csv| check_csv(csv)).transpose();
            file.at(&["queries"], checked.with_context(|| format!("answers/{}.csv", query.name)))?;
        }
        for (name, options) in &self.workload.engines {
            file.at(&["engines", name], layoutbench_engines::check(name, options))?;
            file.at(&["engines", name], self.check_layouts_of(name))?;
        }
        for config in self.launches() {
            file.at(&self.place_of_settings(config), self.local_launch(config).map(drop))?;
        }
        Ok(())
    }

    /// Any difference between two layouts would be noise for an engine that never sees their files.
    fn check_layouts_of(&self, engine: &str) -> Result<()> {
        let layouts = self.configs.iter().filter(|config| config.engine == engine).map(|config| &config.layout);
        ensure!(
            !layoutbench_engines::loads_rows(engine, &self.workload.engines[engine])? || layouts.unique().count() <= 1,
            "`{engine}` loads the rows into tables of its own, so every layout is the same to it: \
             choose one with the engine's `layouts`"
        );
        Ok(())
    }

    /// A key that none of the tables has would leave the layout like another, and the report would call it useless.
    fn check_layout(&self, layout: &Layout) -> Result<()> {
        check_layout(&*self.source, &self.tables, layout)?;
        for key in
            layout.partition_by.iter().chain(&layout.sort_by).chain(&layout.cluster_by).chain(&layout.bloom_filters)
        {
            let alone = Layout { sort_by: vec![key.clone()], ..Layout::default() };
            ensure!(
                check_layout(&*self.source, &self.tables, &alone)?.iter().any(|table| !table.sort_by.is_empty()),
                "`{key}` applies to none of the workload's tables ({}): name a column of theirs",
                self.tables.join(", ")
            );
        }
        Ok(())
    }

    /// Only an engine knows its own settings. The embedded one starts at once, so it can be asked before any work.
    pub fn try_embedded_settings(&self, file: &WorkloadFile) -> Result<()> {
        for config in self.launches() {
            if let Some(launch) = self.local_launch(config)?
                && launch.is_embedded()
            {
                let started = Session::start(launch, &[], self.workload.timeout);
                file.at(&self.place_of_settings(config), started)?;
            }
        }
        Ok(())
    }

    /// Fails if a query names a table or a column that its engine cannot have. A run would report that query as failed.
    pub fn check_names(&self, file: &WorkloadFile) -> Result<()> {
        let schemas = names::schemas(&*self.source);
        let mut dialects = self.configs.iter().filter_map(|config| self.dialect(config)).unique();
        file.at(&["queries"], dialects.try_for_each(|dialect| self.suite.check_names(&dialect, &schemas)))
    }

    /// Fails if an engine is not installed or its program is missing, for a job that is of no use without all of them.
    pub fn require_engines(&self, file: &WorkloadFile) -> Result<()> {
        for config in self.launches() {
            if let Some(launch) = self.local_launch(config)? {
                let found = launch.command().and_then(|command| {
                    let program = Path::new(command.get_program());
                    ensure!(program.is_relative() || program.exists(), "{} does not exist", program.display());
                    Ok(())
                });
                file.at(&["engines", &config.engine], found)?;
            }
        }
        Ok(())
    }

    /// One configuration for each engine and variant.
    fn launches(&self) -> impl Iterator<Item = &Config> {
        self.configs.iter().unique_by(|config| (&config.engine, &config.variant))
    }

    fn place_of_settings<'a>(&self, config: &'a Config) -> [&'a str; 2] {
        let is_engines_own = self.workload.variants[&config.variant].settings.is_empty();
        if is_engines_own { ["engines", &config.engine] } else { ["variants", &config.variant] }
    }

    /// How to start a process for `config` on `store`. The error is a [`Fault`] if its engine cannot run it.
    pub(crate) fn launch(&self, config: &Config, table_formats: &[TableFormat], store: &Store) -> Result<Box<Launch>> {
        let (options, variant) = (&self.workload.engines[&config.engine], &self.workload.variants[&config.variant]);
        let format = self.original(&config.layout).format;
        match layoutbench_engines::resolve(&config.engine, options, variant, format, table_formats, store)? {
            Resolved::Launch(launch) => Ok(launch),
            Resolved::Unsupported(message) => Err(Fault::unsupported(message).into()),
        }
    }

    fn launch_on_disk(&self, config: &Config) -> Result<Box<Launch>> {
        self.launch(config, &[self.original(&config.layout).table_format], &Store::default())
    }

    /// `None` if the engine cannot run it.
    pub(crate) fn local_launch(&self, config: &Config) -> Result<Option<Box<Launch>>> {
        unless_fault(self.launch_on_disk(config))
    }

    pub(crate) fn is_exclusive(&self, config: &Config) -> bool {
        matches!(self.launch_on_disk(config), Ok(launch) if launch.is_exclusive())
    }

    /// `None` if the engine cannot serve `config`.
    pub(crate) fn dialect(&self, config: &Config) -> Option<String> {
        Some(self.launch_on_disk(config).ok()?.dialect().to_owned())
    }

    /// A hash of the program that `config` would start.
    pub(crate) fn program(&self, config: &Config) -> Option<String> {
        self.launch_on_disk(config).ok()?.program()
    }

    /// The layout that decides the formats of this one.
    fn original(&self, layout: &str) -> &Layout {
        let layout = &self.workload.layouts[layout];
        layout.consolidates.as_ref().map_or(layout, |source| self.original(source))
    }
}

fn configs(workload: &Workload) -> Vec<Config> {
    let takes = |chosen: &[String], name| chosen.is_empty() || chosen.contains(name);
    itertools::iproduct!(workload.layouts.keys(), &workload.engines, workload.variants.keys())
        .filter(|(layout, (_, options), variant)| takes(&options.layouts, layout) && takes(&options.variants, variant))
        .map(|(layout, (engine, _), variant)| Config {
            layout: layout.clone(),
            engine: engine.clone(),
            variant: variant.clone(),
        })
        .collect()
}

/// The tables to generate. Each query's names are narrowed to those of the dataset.
fn choose_tables(workload: &Workload, source: &dyn Source, suite: &mut Suite) -> Result<Vec<String>> {
    let known: Vec<&String> = source.tables().iter().map(|table| &table.name).collect();
    if let Some(name) = workload.tables.iter().find(|name| !known.contains(name)) {
        return Err(unknown("table", name, known));
    }
    for query in &mut suite.queries {
        let reads = |table: &&&String| query.tables.iter().any(|name| name.eq_ignore_ascii_case(table));
        query.tables = known.iter().filter(reads).map(|table| table.to_string()).collect();
        if let Some(table) = query.tables.iter().find(|t| !workload.tables.is_empty() && !workload.tables.contains(t)) {
            anyhow::bail!("query `{}` reads `{table}`: add it to `tables`, or leave that key out", query.name);
        }
    }
    let used =
        |table: &&&String| workload.tables.contains(table) || suite.queries.iter().any(|q| q.tables.contains(table));
    let tables: Vec<String> = known.iter().filter(used).map(|table| table.to_string()).collect();
    if tables.is_empty() {
        let cause = suite.check_names("datafusion", &names::schemas(source)).err();
        anyhow::bail!(
            "the queries read none of the tables of `{}` ({}): choose queries for this dataset, or list `tables`{}",
            workload.dataset,
            known.iter().join(", "),
            cause.map(|cause| format!("\n{cause:#}")).unwrap_or_default()
        );
    }
    Ok(tables)
}
