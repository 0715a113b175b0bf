//! Profiles and adapters of the engines that layoutbench drives.
//!
//! A profile in `profiles/` says what is particular to an engine. [`resolve`] joins it with a workload's options and a
//! variant into a [`Launch`]: the process to start, and the messages that set it up.

mod build;
mod connector;
mod fingerprint;
mod launch;
mod open;
mod profile;
mod program;
mod public;
mod python;
mod recorded;
mod register;
mod secrets;
mod share;
mod sql;
mod store;
mod switches;
#[cfg(test)]
mod tests;
mod tpcds;

pub use launch::{Launch, Resolved, check, is_embedded, loads_rows, resolve, skips_pages};
pub use program::{Listed, install, list};
pub use python::DEFAULT as DEFAULT_PYTHON;
pub use recorded::{masked, recorded};
pub use share::{ENGINE_MEMORY_SHARE, Share, engine_memory};
pub use store::Store;
pub use tpcds::export_tpcds;
