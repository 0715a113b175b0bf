//! Delta Lake. `delta_kernel` reads the log and writes its checkpoints.

mod actions;
mod commit;
mod create;
mod files;
mod schema;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
pub(crate) use create::define;
use delta_kernel::Engine;
use delta_kernel::snapshot::{Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use itertools::Itertools;
use layoutbench_spec::TableFormat;
use layoutbench_storage as storage;
use layoutbench_storage::Location;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use percent_encoding::percent_decode_str;

use crate::snapshot::Listing;
use crate::spark;
use crate::table::Log;
use crate::{Definition, Detail, PartitionKey, Table, Transform, Version, paths};

pub(crate) const LOG: &str = "_delta_log";

#[derive(Clone)]
struct DeltaLog {
    root: PathBuf,
    engine: Arc<dyn Engine>,
    snapshot: SnapshotRef,
}

pub(crate) fn open(root: &Path, version: Option<u64>) -> Result<Table> {
    let log = DeltaLog::open(root, version)?;
    let configuration = log.snapshot.table_configuration();
    let columns = schema::columns(&log.snapshot.schema(), configuration.column_mapping_mode())?;
    let key = |name: &String| {
        let column = columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        let column = column.with_context(|| format!("it is partitioned by `{name}`, which is not a column"))?;
        let name = columns[column].name.clone();
        anyhow::Ok(PartitionKey { name, column: Some(column), transform: Transform::Identity, is_constant: true })
    };
    let number = log.snapshot.version();
    Ok(Table {
        format: TableFormat::Delta,
        root: log.root.clone(),
        version: Version { id: number.to_string(), title: version_title(number) },
        logged_location: None,
        data_path: None,
        partition_keys: configuration.logical_partition_columns().iter().map(key).try_collect()?,
        columns,
        log: Box::new(log),
    })
}

impl DeltaLog {
    fn open(root: &Path, version: Option<u64>) -> Result<Self> {
        static EXECUTOR: LazyLock<Arc<TokioMultiThreadExecutor>> = LazyLock::new(|| {
            let executor = TokioMultiThreadExecutor::new_owned_runtime(None, Some(storage::REQUESTS));
            Arc::new(executor.expect("threads can be started"))
        });
        let root = storage::real(root)?;
        let location = Location::of(&root)?;
        let mut store: Arc<dyn ObjectStore> = match location {
            Location::Disk(_) => Arc::new(LocalFileSystem::new()),
            Location::Store(_) => storage::shared(&root)?,
        };
        let mut url = location.url(false)?;
        // The kernel's engine decodes the names that it lists once too often.
        if location.key().contains('%') {
            store = Arc::new(PrefixStore::new(store, object_store::path::Path::parse(location.key())?));
            url = "file:///".parse()?;
        }
        let requests = storage::REQUESTS.try_into()?;
        let engine = DefaultEngineBuilder::new(store).with_buffer_size(requests).with_task_executor(EXECUTOR.clone());
        let engine = Arc::new(engine.build());
        let mut builder = Snapshot::builder_for(url);
        if let Some(version) = version {
            builder = builder.at_version(version);
        }
        Ok(Self { snapshot: builder.build(&*engine)?, root, engine })
    }

    /// The file that an action names with an escaped URL, which may be relative.
    fn resolve(&self, url: &str) -> Result<PathBuf> {
        let location = percent_decode_str(url).decode_utf8()?;
        let path = paths::absolute(&location).unwrap_or_else(|| self.root.join(&*location));
        paths::require_same_kind_of_store(&self.root, &path)?;
        Ok(path)
    }
}

impl Log for DeltaLog {
    fn list(&self, table: &Table, detail: Detail) -> Result<Listing> {
        files::list(self, table, detail)
    }

    fn latest(&self) -> Result<Table> {
        open(&self.root, None)
    }

    fn copy_at(&self, table: &Table, _: &Path) -> Result<Box<dyn Definition>> {
        create::copy(self, table)
    }

    fn name(&self) -> String {
        spark::delta_name(&self.root.to_string_lossy())
    }

    fn compaction_statement(&self, sort_by: &[String], cluster_by: &[String]) -> String {
        spark::optimize(&self.name(), &[sort_by, cluster_by].concat())
    }
}

fn commit_path(root: &Path, version: u64) -> PathBuf {
    root.join(LOG).join(format!("{version:020}.json"))
}

fn version_title(version: u64) -> String {
    format!("version {version}")
}
