//! Finding, parsing and checking a workload.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::units::SMALLEST_SIZE;
use crate::workload::MAX_RUNS;
use crate::{Builtins, Capacity, Layout, Storage, Suite, Workload, read_text, unknown, yaml};

/// A workload together with its text, so that later checks can name a line too.
#[derive(Debug, Clone)]
pub struct WorkloadFile {
    pub workload: Workload,
    /// What the workload's paths are relative to; `None` for a built-in one, which has no paths.
    pub folder: Option<PathBuf>,
    origin: String,
    text: String,
}

impl WorkloadFile {
    /// Opens a built-in workload by its name, or a file by its path.
    pub fn open(name_or_path: &str, builtins: &Builtins) -> Result<Self> {
        if let Some(text) = builtins.get(&format!("workloads/{name_or_path}.yaml")) {
            return Self::parse(text.to_owned(), name_or_path, None);
        }
        let path = Path::new(name_or_path);
        if !path.exists() && !name_or_path.contains(['/', '.']) {
            return Err(unknown("workload", name_or_path, builtins.names("workloads")));
        }
        ensure!(
            path.try_exists().unwrap_or(true) && !path.is_dir(),
            "there is no file {name_or_path}: name a workload's YAML file, or write one with `layoutbench init`"
        );
        let file =
            Self::parse(read_text(path)?, name_or_path, std::path::absolute(path)?.parent().map(Path::to_owned))?;
        file.note_hidden_folders(builtins);
        Ok(file)
    }

    /// A built-in name hides a folder of that name, which may hold the user's own TPC-H.
    fn note_hidden_folders(&self, builtins: &Builtins) {
        let Some(folder) = &self.folder else { return };
        let suites = self.workload.queries.iter().map(|entry| ("queries", entry.split('/').next().unwrap_or(entry)));
        for (kind, name) in suites.chain([("datasets", self.workload.dataset.as_str())]).unique() {
            if builtins.names(kind).contains(&name) && folder.join(name).is_dir() {
                eprintln!("note: `{name}` is one of the built-in {kind}; for the folder of that name, write ./{name}");
            }
        }
    }

    /// A workload that a command has put together. `origin` leads its errors, and paths start at the current folder.
    pub fn of(workload: Workload, origin: &str) -> Result<Self> {
        let file =
            Self { workload, folder: Some(std::env::current_dir()?), origin: origin.to_owned(), text: String::new() };
        file.check()?;
        Ok(file)
    }

    fn parse(text: String, origin: &str, folder: Option<PathBuf>) -> Result<Self> {
        let mut workload: Workload = yaml::parse(&text, origin)?;
        if workload.name.is_empty() {
            workload.name = Path::new(origin).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        let file = Self { workload, folder, origin: origin.to_owned(), text };
        file.check()?;
        Ok(file)
    }

    /// Prefixes an error with the file and the line of the nested `keys`.
    pub fn at<T>(&self, keys: &[&str], result: Result<T>) -> Result<T> {
        result.with_context(|| yaml::place_of(&self.text, &self.origin, keys))
    }

    /// The queries of the `.sql` files. If there are logs too, add their queries and then call [`Self::weigh`].
    pub fn suite(&self, builtins: &Builtins) -> Result<Suite> {
        let mut suite = self.at(&["queries"], Suite::load(&self.workload.queries, self.folder.as_deref(), builtins))?;
        if suite.log_files.is_empty() {
            self.weigh(&mut suite)?;
        }
        Ok(suite)
    }

    /// Applies the workload's `weights`.
    pub fn weigh(&self, suite: &mut Suite) -> Result<()> {
        for (name, &weight) in &self.workload.weights {
            self.at(&["weights", name], suite.weigh(name, weight))?;
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let workload = &self.workload;
        let require = |key, holds: bool, remedy: &str| self.at(&[key], holds.then_some(()).context(remedy.to_owned()));
        require("dataset", !workload.dataset.is_empty(), "no dataset is named: add one, such as `dataset: tpcds`")?;
        require("queries", !workload.queries.is_empty(), "no queries are named: add some, such as `queries: star`")?;
        require("scale", workload.scale > 0.0 && workload.scale.is_finite(), "`scale` must be a number above 0")?;
        require("runs", (1..=MAX_RUNS).contains(&workload.runs()), "`runs` must be from 1 to 1,000,000")?;
        require(
            "rounds",
            workload.rounds.is_none_or(|n| n.get() <= workload.runs()),
            "`rounds` must not exceed `runs`",
        )?;
        require("timeout", !workload.timeout.is_zero(), "`timeout` must be above 0, such as `timeout: 5m`")?;
        require("layouts", !workload.layouts.is_empty(), "`layouts` is empty: add a layout, or leave the key out")?;
        require("engines", !workload.engines.is_empty(), "`engines` is empty: add an engine, or leave the key out")?;
        require("variants", !workload.variants.is_empty(), "`variants` is empty: add one, or leave the key out")?;
        for (name, layout) in &workload.layouts {
            self.at(&["layouts", name], self.check_layout(layout))?;
        }
        for (name, variant) in &workload.variants {
            let has_units = variant.memory.iter().chain(&variant.total_memory).all(|size| *size >= SMALLEST_SIZE);
            self.at(&["variants", name], has_units.then_some(()).context("a memory size needs a unit, as in 512MiB"))?;
        }
        for (name, options) in &workload.engines {
            self.at(&["engines", name, "layouts"], all_known("layout", &options.layouts, &workload.layouts))?;
            let layouts = if options.layouts.is_empty() { workload.layouts.len() } else { options.layouts.len() };
            let remedy =
                "with `tables`, every layout would read the same files: choose one with the engine's `layouts`";
            self.at(&["engines", name], (options.tables.is_empty() || layouts == 1).then_some(()).context(remedy))?;
            self.at(&["engines", name, "variants"], all_known("variant", &options.variants, &workload.variants))?;
        }
        let Some(Capacity { plan, load, memory, scale }) = &workload.capacity else { return Ok(()) };
        self.at(&["capacity", "plan"], plan.iter().try_for_each(|study| study.check()))?;
        self.at(&["capacity", "load"], load.iter().try_for_each(|study| study.check()))?;
        self.at(&["capacity", "memory"], memory.iter().try_for_each(|study| study.check()))?;
        self.at(&["capacity", "scale"], scale.iter().try_for_each(|study| study.check()))
    }

    fn check_layout(&self, layout: &Layout) -> Result<()> {
        ensure!(
            layout.files_per_partition.is_none() || layout.file_size.is_none(),
            "`files_per_partition` and `file_size` both set the number of files: keep one"
        );
        layout.storage.as_ref().map(Storage::profile).transpose()?;
        let as_it_lies = Layout { existing: layout.existing.clone(), ..Layout::default() };
        ensure!(
            layout.existing.is_none() || layout.without_storage() == as_it_lies,
            "`existing` files lie as they do: remove the other keys"
        );
        let Some(source) = &layout.consolidates else { return Ok(()) };
        let layouts = &self.workload.layouts;
        let original = layouts.get(source).ok_or_else(|| unknown("layout", source, layouts.keys()))?;
        ensure!(original.consolidates.is_none(), "`{source}` is itself a consolidation: name a generated layout");
        ensure!(original.key_naming.is_sequential(), "`{source}` has hashed keys, which `consolidate` does not merge");
        ensure!(
            original.existing.is_none(),
            "`{source}` is only read: name a generated layout, or merge a copy with `consolidate --out DIR` and add \
             that as `existing: DIR`"
        );
        let allowed = Layout {
            storage: layout.storage.clone(),
            consolidates: layout.consolidates.clone(),
            codec: layout.codec,
            file_size: layout.file_size,
            row_group_rows: layout.row_group_rows,
            sort_by: layout.sort_by.clone(),
            cluster_by: layout.cluster_by.clone(),
            cluster_weights: layout.cluster_weights.clone(),
            format: if layout.format == original.format { layout.format } else { Default::default() },
            table_format: if layout.table_format == original.table_format {
                layout.table_format
            } else {
                Default::default()
            },
            ..Layout::default()
        };
        ensure!(
            *layout == allowed,
            "`consolidates` takes only `file_size`, `row_group_rows`, `codec`, `sort_by`, `cluster_by`, \
             `cluster_weights` and `storage` beside it"
        );
        Ok(())
    }
}

fn all_known<T>(kind: &str, names: &[String], known: &indexmap::IndexMap<String, T>) -> Result<()> {
    names.iter().find(|name| !known.contains_key(*name)).map_or(Ok(()), |name| Err(unknown(kind, name, known.keys())))
}
