//! What a user asks for: workloads, layouts, variants and query suites, with their parsing and validation.

mod builtins;
mod capacity;
mod engine;
mod existing;
mod flusher;
pub mod format;
mod growth;
mod ingest;
mod layout;
mod list;
mod log_summary;
mod names;
mod query;
mod query_file;
#[cfg(feature = "schema")]
mod schema;
mod secret;
mod setting;
mod sql;
mod storage;
mod stored;
mod suite;
mod text;
mod tpch;
mod units;
mod variant;
mod workload;
mod workload_file;
#[cfg(feature = "schema")]
mod workload_schema;
pub mod yaml;

pub use builtins::Builtins;
pub use capacity::{Capacity, LoadStudy, MemoryLimit, MemoryStudy, PlanStudy, ScaleStudy};
pub use engine::EngineOptions;
pub use existing::Existing;
pub use flusher::Flusher;
pub use growth::Growth;
pub use ingest::{Assignment, Ingest};
pub use layout::{Codec, Format, KeyNaming, Layout, TableFormat, check_clustering};
pub use list::join_buckets;
pub use log_summary::LogSummary;
pub use names::{file_name, unknown};
pub use query::Query;
pub use secret::{Hidden, MASK, credentials_in, is_secret_name};
pub use setting::Setting;
pub use sql::{
    BACKTICK_DIALECTS, Catalog, Schemas, check_query, fold_script, join_constraint, possible_tables, require_read_only,
    stack_bytes_for, table_paths, tokens_as, with_parsed, with_parsed_as,
};
pub use storage::{Storage, StorageProfile};
pub use stored::{ResultVersion, parse_stored};
pub use suite::{Suite, exported_suites};
pub use text::read_text;
pub use units::{parse_percentage, parse_precision, parse_scale, parse_size, parse_time};
pub use variant::{RuntimeFilters, Variant};
pub use workload::{Cache, Workload};
pub use workload_file::WorkloadFile;
#[cfg(feature = "schema")]
pub use workload_schema::workload_schema;
