//! The files of the baseline and of the trials. Each layout is a folder, with links to the tables that it shares.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use layoutbench_generate::write_layouts;
use layoutbench_import::ExistingTable;
use layoutbench_spec::Layout;
use layoutbench_storage::os;
use layoutbench_tables::{Batches, Manifest, Source, SourceTable};
use tempfile::TempDir;

/// A temporary folder, which goes with all that is in it.
pub struct Scratch {
    folder: TempDir,
    layouts: usize,
    budget: u64,
    used: u64,
}

/// A folder with all tables of the workload.
#[derive(Clone)]
pub struct Tables {
    pub folder: PathBuf,
    pub manifests: Vec<Manifest>,
}

/// Tables of which one has just been written.
pub struct Written {
    pub tables: Tables,
    /// What `generate` would take for that one.
    pub seconds: f64,
}

impl Scratch {
    /// Without a `budget`, half of the free space is one.
    pub fn new(parent: &Path, budget: Option<u64>) -> Result<Self> {
        let folder = fs::create_dir_all(parent).and_then(|()| TempDir::with_prefix_in("trials-", parent));
        let folder = folder.with_context(|| format!("cannot write to {}", parent.display()))?;
        let free = os::free_space(folder.path())?;
        Ok(Self { folder, layouts: 0, used: 0, budget: budget.map_or(free / 2, |budget| budget.min(free)) })
    }

    /// The bytes of the disk budget that are not in use.
    pub fn room(&self) -> u64 {
        self.budget.saturating_sub(self.used)
    }

    /// The user's Parquet and ORC tables as they lie, and a copy of each other one in the default layout.
    pub fn baseline(&mut self, tables: &[(Watched, &SourceTable)]) -> Result<Tables> {
        let folder = self.new_folder();
        fs::create_dir(&folder)?;
        let (text, stored): (Vec<_>, Vec<_>) =
            tables.iter().partition(|(source, it)| source.stored(&it.name).is_none());
        let mut manifests = Vec::new();
        for (source, table) in text {
            manifests.extend(self.write_table(source, &table.name, &[(folder.clone(), Layout::default())])?);
        }
        for (source, table) in stored {
            let files = source.stored(&table.name).expect("it is not text");
            let adopted = ExistingTable::open(files.clone(), table)
                .and_then(|it| it.adopt(&folder.join(&table.name), || source.check(&table.name)));
            manifests.push(adopted.with_context(|| format!("table `{}`", table.name))?);
        }
        Ok(Tables { folder, manifests })
    }

    /// Gives `base` with `table` in each of `layouts`. The rows are read once for all.
    pub fn write(
        &mut self,
        source: &dyn Source,
        base: &Tables,
        table: &str,
        layouts: &[Layout],
    ) -> Result<Vec<Written>> {
        let targets: Vec<_> = layouts.iter().map(|layout| (self.new_folder(), layout.clone())).collect();
        let start = Instant::now();
        let manifests = self.write_table(source, table, &targets)?;
        let writing: f64 = manifests.iter().map(|manifest| manifest.write_seconds).sum();
        let reading = (start.elapsed().as_secs_f64() - writing).max(0.0);

        let complete = |((folder, _), own): ((PathBuf, Layout), Manifest)| {
            // The kernel would otherwise write the new files back during the samples.
            os::sync_all(&own.files.iter().map(|file| folder.join(table).join(&file.path)).collect::<Vec<_>>())?;
            let (mut manifests, seconds) = (base.manifests.clone(), reading + own.write_seconds);
            manifests.retain(|other| other.table != table);
            for other in &manifests {
                symlink(base.folder.join(&other.table).canonicalize()?, folder.join(&other.table))?;
            }
            manifests.push(own);
            Ok(Written { tables: Tables { folder, manifests }, seconds })
        };
        targets.into_iter().zip(manifests).map(complete).collect()
    }

    /// Deletes the table that [`Self::write`] wrote for `tables`.
    pub fn remove(&mut self, tables: &Tables, table: &str) -> Result<()> {
        let folder = tables.folder.join(table);
        self.used -= tables.manifest(table).bytes();
        fs::remove_dir_all(&folder).with_context(|| format!("cannot delete {}", folder.display()))
    }

    fn write_table(
        &mut self,
        source: &dyn Source,
        table: &str,
        targets: &[(PathBuf, Layout)],
    ) -> Result<Vec<Manifest>> {
        let manifests = write_layouts(source, &[table.to_owned()], targets, &ProgressBar::hidden())?.concat();
        self.used += manifests.iter().map(Manifest::bytes).sum::<u64>();
        Ok(manifests)
    }

    /// It is not made yet.
    pub fn new_folder(&mut self) -> PathBuf {
        self.layouts += 1;
        self.folder.path().join(self.layouts.to_string())
    }
}

impl Tables {
    pub fn manifest(&self, table: &str) -> &Manifest {
        self.manifests.iter().find(|manifest| manifest.table == table).expect("a layout has every table")
    }
}

/// A source whose reading ends at Ctrl-C, or when the time is up.
pub struct Watched<'a> {
    pub source: &'a dyn Source,
    pub deadline: Instant,
}

impl Watched<'_> {
    fn check(&self, table: &str) -> Result<()> {
        layoutbench_session::interrupt::check()?;
        ensure!(Instant::now() < self.deadline, "the time ran out while `{table}` was read: raise --budget");
        Ok(())
    }
}

impl Source for Watched<'_> {
    fn identity(&self) -> String {
        self.source.identity()
    }

    fn tables(&self) -> &[SourceTable] {
        self.source.tables()
    }

    fn chunk(&self, table: &SourceTable, index: usize) -> Result<Batches<'_>> {
        self.check(&table.name)?;
        self.source.chunk(table, index)
    }

    fn stored(&self, table: &str) -> Option<&layoutbench_tables::Snapshot> {
        self.source.stored(table)
    }
}
