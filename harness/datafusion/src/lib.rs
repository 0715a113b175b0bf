//! The embedded engine: stock DataFusion behind the engine protocol, with a scan for ORC files.
//!
//! No DataFusion type is part of this crate's interface, so that other crates compile without it.

mod catalog;
mod checks;
mod engine;
mod error;
mod far_times;
mod lake;
mod meter;
mod names;
mod nan;
mod orc;
mod scans;
mod settings;
mod small_files;
mod store;
mod table;

pub use engine::DataFusion;
pub use scans::{Filter, Scan};
