//! Apache Iceberg. The `iceberg` crate reads and writes the metadata and the manifests.

mod avro;
mod catalog;
mod commit;
mod create;
mod deletes;
mod files;
mod folder;
mod manifests;
mod rest;
mod schema;
mod values;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use catalog::Catalog;
pub(crate) use create::{FIRST_FILE, define};
pub(crate) use folder::is_table;
use iceberg::spec::{self, PartitionField, PartitionSpecRef, SchemaRef, Struct, TableMetadata};
use itertools::Itertools;
use layoutbench_spec::TableFormat;
use layoutbench_storage as storage;
pub use rest::is_catalog_url;
pub(crate) use rest::{name_in_catalog, without_credentials};
pub use values::buckets;

use crate::snapshot::Listing;
use crate::spark;
use crate::table::{Log, quote_name};
use crate::{Column, Definition, Detail, PartitionKey, Table, Transform, Version, paths};

pub(crate) const METADATA: &str = "metadata";

/// A partition as manifests have it, in the latest types of its columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct PartitionTuple {
    spec: i32,
    values: Struct,
}

/// One metadata file of a table.
#[derive(Clone)]
struct IcebergLog {
    /// Where the table is now. A table that was copied or moved has another location in its metadata.
    root: PathBuf,
    file: PathBuf,
    metadata: Arc<TableMetadata>,
    catalog: Catalog,
    /// Whether the user named this file, and not the table.
    is_pinned: bool,
}

pub(crate) fn open(path: &Path) -> Result<Table> {
    let log = if is_catalog_url(path) {
        Catalog::Rest(Arc::new(rest::Client::connect(path)?)).load()?
    } else if folder::is_metadata_file(path) {
        IcebergLog::of_file(&storage::real(path)?)?
    } else {
        Catalog::Folder(storage::real(path)?).load()?
    };
    log.into_table()
}

pub(crate) fn open_at(root: &Path, file: &Path) -> Result<Table> {
    let (root, metadata) = (storage::real(root)?, folder::read_metadata(file)?.into());
    IcebergLog { catalog: Catalog::Folder(root.clone()), root, file: file.to_owned(), metadata, is_pinned: true }
        .into_table()
}

impl IcebergLog {
    fn of_file(file: &Path) -> Result<Self> {
        let metadata = folder::read_metadata(file)?;
        let root = match file.parent().filter(|folder| folder.ends_with(METADATA)).and_then(Path::parent) {
            Some(root) => root.to_owned(),
            None => location_of(&metadata),
        };
        Ok(Self {
            catalog: Catalog::Folder(root.clone()),
            root,
            file: file.to_owned(),
            metadata: metadata.into(),
            is_pinned: true,
        })
    }

    fn into_table(self) -> Result<Table> {
        let metadata = &self.metadata;
        let is_encrypted = metadata.properties().contains_key("encryption.key-id");
        ensure!(!is_encrypted, "the table is encrypted, which is not supported");
        let columns = schema::columns(metadata)?;
        let file = self.file.strip_prefix(&self.root).unwrap_or(&self.file).display().to_string();
        let title = match metadata.current_snapshot_id() {
            Some(snapshot) => format!("snapshot {snapshot} of {file}"),
            None => format!("no snapshot in {file}"),
        };
        let data_path = metadata.properties().get("write.data.path").map(|location| location.trim_end_matches('/'));
        let data_path = data_path.filter(|location| paths::absolute(location).is_some());
        let keys = metadata.default_partition_spec().fields().iter();
        Ok(Table {
            format: TableFormat::Iceberg,
            root: self.root.clone(),
            version: Version { id: file, title },
            logged_location: Some(metadata.location().to_owned()),
            data_path: data_path
                .map(|location| anyhow::Ok((self.resolve(location)?, location.to_owned())))
                .transpose()?,
            partition_keys: keys.map(|field| self.partition_key(field, &columns)).collect(),
            columns,
            log: Box::new(self),
        })
    }

    fn partition_key(&self, field: &PartitionField, columns: &[Column]) -> PartitionKey {
        let column = columns.iter().position(|column| column.id == Some(field.source_id));
        let is_identity =
            |other: &PartitionField| other.source_id == field.source_id && other.transform == spec::Transform::Identity;
        let is_in_every_spec = self.metadata.partition_specs_iter().all(|spec| spec.fields().iter().any(is_identity));
        let transform = match field.transform {
            spec::Transform::Identity => Transform::Identity,
            spec::Transform::Year => Transform::Year,
            spec::Transform::Month => Transform::Month,
            spec::Transform::Day => Transform::Day,
            spec::Transform::Hour => Transform::Hour,
            spec::Transform::Bucket(count) => Transform::Bucket(count),
            _ => Transform::Other,
        };
        let is_constant = column.is_some() && is_identity(field) && is_in_every_spec;
        PartitionKey { name: field.name.clone(), column, transform, is_constant }
    }

    /// Where a file that the metadata names is now.
    fn resolve(&self, location: &str) -> Result<PathBuf> {
        let path = paths::absolute(location).unwrap_or_else(|| location.into());
        let path = match path.strip_prefix(location_of(&self.metadata)) {
            Ok(below) => self.root.join(below),
            Err(_) => path,
        };
        paths::require_same_kind_of_store(&self.root, &path)?;
        Ok(path)
    }

    /// How the metadata is to name a file at this path below the table's folder, or at this whole location.
    fn location(&self, relative: &str) -> String {
        if paths::absolute(relative).is_some() {
            return relative.to_owned();
        }
        format!("{}/{relative}", self.metadata.location().trim_end_matches('/'))
    }

    /// A partition spec, with the latest schema that has its columns.
    fn spec(&self, id: i32) -> Result<(&PartitionSpecRef, &SchemaRef)> {
        let spec = self.metadata.partition_spec_by_id(id).with_context(|| format!("it has no partition spec {id}"))?;
        let has_columns =
            |schema: &&SchemaRef| spec.fields().iter().all(|it| schema.field_by_id(it.source_id).is_some());
        let schema = schema::latest_first(&self.metadata).find(has_columns);
        Ok((spec, schema.with_context(|| format!("no schema has the columns of the partition spec {id}"))?))
    }
}

fn location_of(metadata: &TableMetadata) -> PathBuf {
    paths::absolute(metadata.location()).unwrap_or_else(|| metadata.location().into())
}

impl Log for IcebergLog {
    fn list(&self, table: &Table, detail: Detail) -> Result<Listing> {
        files::list(self, table, detail)
    }

    fn latest(&self) -> Result<Table> {
        self.catalog.load()?.into_table()
    }

    fn copy_at(&self, table: &Table, location: &Path) -> Result<Box<dyn Definition>> {
        create::copy(self, table, location)
    }

    /// A folder does not tell its table's name, but catalogs name it `NAMESPACE[.db]/TABLE`.
    fn name(&self) -> String {
        let names = match &self.catalog {
            Catalog::Rest(client) => client.names.clone(),
            Catalog::Folder(_) => {
                let folders = self.root.iter().rev().take(2).map(|name| name.to_string_lossy());
                folders.map(|name| name.trim_end_matches(".db").to_owned()).collect_vec().into_iter().rev().collect()
            }
        };
        names.iter().map(|name| quote_name(name)).join(".")
    }

    fn compaction_statement(&self, sort_by: &[String], cluster_by: &[String]) -> String {
        spark::rewrite_data_files(&self.name(), sort_by, cluster_by, false)
    }
}
