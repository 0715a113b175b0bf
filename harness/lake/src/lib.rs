//! Delta Lake and Iceberg: tables whose log names their live files.
//!
//! A [`Table`] is one version's definition, and its [`Snapshot`] lists the files. A [`Transaction`] replaces some of
//! them with others that have the same rows, and a [`Definition`] starts the log of a new table. The types of
//! `delta_kernel` and `iceberg` stay inside this crate.

mod column;
mod commit;
mod definition;
mod delta;
mod iceberg;
mod new_file;
mod paths;
mod rows;
mod snapshot;
pub mod spark;
mod table;

pub use column::Column;
pub use commit::{Outcome, Rewrite, Transaction, Unwritable};
pub use definition::{
    Definition, NewKey, data_folder, define, log_folder, logged_location, stored_fields, stored_schema,
    version_of_new_table,
};
pub use new_file::{NewFile, unique_name};
pub use roaring::RoaringTreemap as Positions;
pub use rows::without_deleted;
pub use snapshot::{ColumnBounds, Detail, LiveFile, Partition, Snapshot};
pub use table::{PartitionKey, Table, Transform, Version, quote_name, quote_text};

pub use self::iceberg::{buckets, is_catalog_url};
