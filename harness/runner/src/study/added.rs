//! Layouts and queries that join a study under way, for a search that picks each by the times of those before it.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use layoutbench_layouts::LayoutData;
use layoutbench_results::{Config, ConfigRecord};
use layoutbench_spec::{Format, Layout, Query};
use layoutbench_tables::Manifest;

use super::Study;

impl Study {
    /// Adds the tables of `manifests`, which lie in `folder`, as a layout for the workload's one engine and variant.
    ///
    /// The tables can differ in their keys. Those of `layout` go into the record, and its `storage` serves them all.
    pub fn add_layout(
        &mut self,
        name: &str,
        mut layout: Layout,
        folder: PathBuf,
        manifests: Vec<Manifest>,
    ) -> Result<Config> {
        let workload = &mut self.plan.workload;
        let pairs = workload.engines.keys().cartesian_product(workload.variants.keys()).collect_vec();
        ensure!(pairs.len() == 1 && !self.data.contains_key(name), "the layout `{name}` cannot be added");
        let config = Config { layout: name.to_owned(), engine: pairs[0].0.clone(), variant: pairs[0].1.clone() };
        ensure!(
            !layoutbench_engines::loads_rows(&config.engine, &workload.engines[&config.engine])?,
            "`{}` loads the rows into tables of its own, so no layout of files matters to it: choose another engine",
            config.engine
        );
        layout.format = Format::least_supported(manifests.iter().map(|manifest| manifest.layout.format));
        workload.layouts.insert(config.layout.clone(), layout.clone());
        let data =
            LayoutData::new(std::path::absolute(folder)?, manifests, &layout)?.served_as(workload, name, true)?;

        let record = &mut self.ledger.folder.run.record;
        record.workload.layouts.insert(config.layout.clone(), layout);
        record.layouts.insert(config.layout.clone(), data.record.clone());
        record.configs.push(ConfigRecord { config: config.clone(), ..ConfigRecord::default() });
        self.plan.configs.push(config.clone());
        self.data.insert(config.layout.clone(), data);
        self.ledger.save_record().map(|()| config)
    }

    /// Adds queries, and gives their positions. The first answer to each is the right one, however many configurations
    /// agree on another.
    pub fn add_queries(&mut self, queries: impl IntoIterator<Item = Query>) -> Result<Range<usize>> {
        let first = self.plan.suite.queries.len();
        for (position, query) in (first..).zip(queries) {
            self.ledger.add_query(&query, self.plan.suite.answers.get(&query.name))?;
            self.ledger.judge(position).trusts_first = true;
            self.plan.suite.queries.push(query);
        }
        self.ledger.save_record().map(|()| first..self.plan.suite.queries.len())
    }

    /// Sets how long a query may take in the processes that start from now on.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.plan.workload.timeout = timeout;
    }
}
