//! Writing a workload's layouts, or reusing those that are intact.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_consolidate::{Options, consolidate_into_draft};
use layoutbench_generate::{check_layout, derive_table, write_layouts};
use layoutbench_results::Config;
use layoutbench_spec::{Layout, Workload, file_name};
use layoutbench_storage::{absolute, disk_path, os};
use layoutbench_tables::{Manifest, Source, require_apart};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::LayoutData;
use crate::existing::ExistingLayout;

/// What a workload's layouts are made from.
pub struct Builder<'a> {
    pub workload: &'a Workload,
    pub source: &'a dyn Source,
    pub tables: &'a [String],
    pub existing: &'a IndexMap<String, ExistingLayout>,
}

impl Builder<'_> {
    /// Fails if `folder`, which is to be written, lies among the user's tables.
    pub fn require_apart(&self, folder: &Path) -> Result<()> {
        let existing = self.existing.values().flat_map(ExistingLayout::roots);
        require_apart(&self.source.inputs().iter().cloned().chain(existing).collect_vec(), folder)
    }

    /// Writes the layouts that `configs` use below `root`, or reuses those that are intact.
    pub fn build(
        &self,
        configs: &[Config],
        root: &Path,
        progress: &ProgressBar,
    ) -> Result<IndexMap<String, LayoutData>> {
        let layouts = &self.workload.layouts;
        let is_queried = |name: &String| configs.iter().any(|config| config.layout == *name);
        let is_needed = |name: &String| {
            is_queried(name)
                || layouts.iter().any(|(by, other)| other.consolidates.as_ref() == Some(name) && is_queried(by))
        };
        if let Some(Config { layout, .. }) =
            configs.iter().find(|config| self.workload.storage(&config.layout).is_some())
        {
            disk_path(root).with_context(|| {
                format!("`{layout}` has `storage`, which serves local files: remove it, or give --data a folder")
            })?;
        }
        let needed: Vec<&String> = layouts.keys().filter(|name| is_needed(name)).collect();
        let has_files = |name: &String| needed.iter().any(|user| self.workload.files_of(user) == name);
        let (derived, generated): (Vec<_>, Vec<_>) =
            layouts.iter().filter(|(name, _)| has_files(name)).partition(|(_, layout)| layout.consolidates.is_some());
        let (existing, generated): (Vec<_>, Vec<_>) =
            generated.into_iter().partition(|(_, layout)| layout.existing.is_some());

        let root = absolute(root)?;
        layouts
            .keys()
            .filter(|name| has_files(name))
            .try_for_each(|name| self.require_apart(&self.folder_of(&root, name)?))?;
        let targets = generated.iter().map(|(name, layout)| Ok((self.folder_of(&root, name)?, (*layout).clone())));
        let targets: Vec<(PathBuf, Layout)> = targets.collect::<Result<_>>()?;
        let written = write_layouts(self.source, self.tables, &targets, progress)?;
        let mut data = IndexMap::<String, LayoutData>::new();
        for (((name, _), (folder, layout)), manifests) in generated.into_iter().zip(targets).zip(written) {
            data.insert(name.clone(), LayoutData::new(folder, manifests, &layout)?);
        }
        for (name, layout) in existing {
            let written: Vec<_> = data.values().flat_map(|layout| &layout.manifests).collect();
            let adopted = self.existing[name].adopt(self.source, &self.folder_of(&root, name)?, &written);
            let (folder, manifests) = adopted.with_context(|| format!("layout `{name}`"))?;
            data.insert(name.clone(), LayoutData::new(folder, manifests, layout)?);
        }
        for (name, layout) in derived {
            let source = layout.consolidates.as_ref().context("the layout consolidates nothing")?;
            let source = &data[self.workload.files_of(source)];
            let folder = self.folder_of(&root, name)?;
            let manifests =
                self.consolidate(source, &folder, layout, progress).with_context(|| format!("layout `{name}`"))?;
            data.insert(name.clone(), LayoutData::new(folder, manifests, layout)?);
        }

        // The kernel would otherwise write the new files back during the first samples.
        for layout in data.values().filter(|layout| layout.manifests.iter().any(|manifest| !manifest.reused)) {
            os::sync_all(&layout.files(|_| true).collect::<Vec<_>>())?;
        }
        let serve = |name: &String| {
            data[self.workload.files_of(name)].clone().served_as(self.workload, name, layouts[name].existing.is_some())
        };
        needed.into_iter().map(|name| Ok((name.clone(), serve(name)?))).collect()
    }

    fn consolidate(
        &self,
        source: &LayoutData,
        folder: &Path,
        layout: &Layout,
        progress: &ProgressBar,
    ) -> Result<Vec<Manifest>> {
        let defaults = Options::default();
        let target_size = layout.file_size.map_or(defaults.target_size, |size| size.as_u64());
        let recipe = serde_json::to_string(&layout.without_storage())?;
        let table = |manifest: &Manifest| {
            // With the original's partitions, so that a key that is a folder drops out of the order.
            let Layout { partition_by, table_format, .. } = manifest.layout.clone();
            let keys = Layout { partition_by, table_format, ..layout.clone() };
            let resolved = check_layout(self.source, std::slice::from_ref(&manifest.table), &keys)?;
            let Layout { sort_by, cluster_by, cluster_weights, row_group_rows, .. } =
                resolved.into_iter().next().unwrap_or_default();
            let options = Options {
                target_size,
                row_group_rows,
                sort_by,
                cluster_by,
                cluster_weights,
                codec: layout.codec,
                ..defaults.clone()
            };
            let (original, table_dir) = (source.folder.join(&manifest.table), folder.join(&manifest.table));
            derive_table(&original, &table_dir, &recipe, |draft| {
                consolidate_into_draft(&original, (draft, &table_dir), &options, progress).map(drop)
            })
        };
        source.manifests.iter().map(table).collect()
    }

    /// The folder's name holds a hash of what decides the files, so workloads that reuse a name do not rebuild in turn.
    fn folder_of(&self, root: &Path, name: &str) -> Result<PathBuf> {
        let workload = self.workload;
        let layout = workload.layouts[name].without_storage();
        let original = layout.consolidates.as_ref().map(|source| workload.layouts[source].without_storage());
        let hash = xxh3_64(&serde_json::to_vec(&(self.source.identity(), name, &layout, original))?) as u32;
        let dataset = Path::new(&workload.dataset).file_stem().unwrap_or_default().to_string_lossy();
        Ok(root
            .join(format!("{}-{}", file_name(&dataset), workload.scale))
            .join(format!("{}-{hash:08x}", file_name(name))))
    }
}
