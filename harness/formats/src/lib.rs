//! Reading and writing Parquet and ORC files.

pub mod annotations;
pub mod checked;
pub mod conform;
pub mod drift;
pub mod encode;
mod fingerprint;
mod legacy;
pub mod narrow;
mod orc;
mod parquet;
pub mod reader;
mod recognise;
pub mod rewrite;
pub mod rows;
mod signs;
pub mod stored;
pub mod types;
pub mod write;

pub use fingerprint::{Fingerprint, value_hashes};
pub use layoutbench_orc::catch_panic;
pub use recognise::{format_of_content, format_of_name, format_of_start, read_footer};
pub use signs::Signs;

pub use self::parquet::copy::copy_row_groups;
