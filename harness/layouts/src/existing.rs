//! Layouts that are a user's own files, read as they lie.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_formats::Fingerprint;
use layoutbench_import::{Dataset, ExistingTable};
use layoutbench_spec::{Existing, Format, Layout, Workload, WorkloadFile};
use layoutbench_storage as storage;
use layoutbench_tables::{Input, Manifest, Source, SourceTable};
use xxhash_rust::xxh3::xxh3_64;

/// Holds a folder for each table's manifest, since the table's own is a link to the user's.
const MANIFESTS: &str = "_manifests";

/// The tables of one such layout.
pub struct ExistingLayout {
    tables: Vec<ExistingTable>,
    inputs: Vec<Input>,
}

/// Opens a workload's existing layouts, and gives each the keys that its files show.
pub fn open_existing(
    file: &WorkloadFile,
    workload: &mut Workload,
    source: &dyn Source,
    tables: &[String],
) -> Result<IndexMap<String, ExistingLayout>> {
    let mut opened = IndexMap::new();
    for (name, layout) in &mut workload.layouts {
        let Some(existing) = &layout.existing else { continue };
        let found = ExistingLayout::open(existing, file.folder.as_deref(), source, tables, workload.scale);
        let found = file.at(&["layouts", name], found)?;
        let shown = file.at(&["layouts", name], found.keys())?;
        (layout.format, layout.codec, layout.partition_by) = (shown.format, shown.codec, shown.partition_by);
        layout.table_format = shown.table_format;
        opened.insert(name.clone(), found);
    }
    Ok(opened)
}

impl ExistingLayout {
    fn open(
        existing: &Existing,
        folder: Option<&Path>,
        source: &dyn Source,
        names: &[String],
        scale: f64,
    ) -> Result<Self> {
        let elsewhere = match existing {
            Existing::Own => None,
            Existing::At(path) => Some((path, Dataset::find(&folder.unwrap_or(Path::new("")).join(path), names)?)),
        };
        let open = |table: &SourceTable| {
            let name = &table.name;
            let files = match &elsewhere {
                None => {
                    let remedy = "name a folder of Parquet or ORC tables with its rows";
                    let files =
                        source.stored(name).with_context(|| format!("`{name}` is not in Parquet or ORC: {remedy}"))?;
                    ensure!(
                        scale == 1.0,
                        "existing files hold all rows, and the scale {scale} takes a sample: remove this layout, or use \
                         scale 1"
                    );
                    files.clone()
                }
                Some((path, dataset)) => (dataset.stored(name, names.len() == 1)?)
                    .with_context(|| format!("{} holds no Parquet or ORC table `{name}`", path.display()))?,
            };
            ExistingTable::open(files, table)
        };
        let tables: Vec<_> =
            source.tables().iter().filter(|table| names.contains(&table.name)).map(open).try_collect()?;
        Ok(Self { inputs: tables.iter().map(ExistingTable::inputs).flatten_ok().try_collect()?, tables })
    }

    /// Where the tables differ, the first formats that are not the defaults stand for all. Each table's record has its own.
    fn keys(&self) -> Result<Layout> {
        let tables: Vec<Layout> = self.tables.iter().map(ExistingTable::layout).try_collect()?;
        let format = Format::least_supported(tables.iter().map(|table| table.format));
        let table_format = tables.iter().map(|table| table.table_format).find(|it| !it.is_hive()).unwrap_or_default();
        let codec = tables.iter().map(|table| table.codec).all_equal_value().ok().flatten();
        let partition_by = tables.into_iter().flat_map(|table| table.partition_by).unique().collect();
        Ok(Layout { format, table_format, codec, partition_by, ..Layout::default() })
    }

    /// Where the tables lie, also through links.
    pub fn roots(&self) -> impl Iterator<Item = Input> {
        self.inputs.iter().cloned()
    }

    /// Proves that the tables hold the rows of `source`, unless that was done for these very files.
    ///
    /// Returns a folder below `parent` that links to the tables, and their manifests. `written` are those of any
    /// generated layouts, whose fingerprints save reading the source.
    pub fn adopt(&self, source: &dyn Source, parent: &Path, written: &[&Manifest]) -> Result<(PathBuf, Vec<Manifest>)> {
        storage::disk_path(parent).context("an existing layout is read from disk, so --data cannot be on a store")?;
        let identity = self.tables.iter().map(ExistingTable::identity).join("\n");
        let folder = parent.join(format!("{:016x}", xxh3_64(identity.as_bytes())));
        if !folder.exists() {
            fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
            // Not private, as a temporary folder would be: a server may have to read it.
            let draft = tempfile::Builder::new().permissions(parent.metadata()?.permissions()).tempdir_in(parent)?;
            for table in &self.tables {
                let manifest =
                    table.adopt(&draft.path().join(&table.wanted.name), layoutbench_session::interrupt::check)?;
                require_same_rows(table, &manifest, source, written)?;
                let place = draft.path().join(MANIFESTS).join(&table.wanted.name);
                fs::create_dir_all(&place)?;
                manifest.save(&place)?;
            }
            // Another process may have been quicker.
            fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        let load = |table: &ExistingTable| {
            let manifest = Manifest::load(&folder.join(MANIFESTS).join(&table.wanted.name))?;
            let manifest = manifest.with_context(|| format!("{} is incomplete; delete it", folder.display()))?;
            anyhow::Ok(Manifest { reused: true, ..manifest })
        };
        let manifests = self.tables.iter().map(load).try_collect()?;
        Ok((folder, manifests))
    }
}

fn require_same_rows(
    table: &ExistingTable,
    found: &Manifest,
    source: &dyn Source,
    written: &[&Manifest],
) -> Result<()> {
    let expected = match written.iter().find(|manifest| manifest.table == found.table) {
        Some(manifest) => (manifest.rows, manifest.fingerprint),
        None => source.fingerprint(&table.wanted)?,
    };
    let describe = |(rows, fingerprint): (u64, Fingerprint)| format!("{rows} rows with the fingerprint {fingerprint}");
    ensure!(
        (found.rows, found.fingerprint) == expected,
        "{} has {}, and the dataset's `{}` has {}; only layouts of the same rows can be compared",
        table.root().display(),
        describe((found.rows, found.fingerprint)),
        found.table,
        describe(expected)
    );
    Ok(())
}
