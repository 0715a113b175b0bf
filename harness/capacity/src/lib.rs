//! Capacity planning: how many machines, how many users, how much memory, and what happens with more data.
//!
//! [`Studies`] turns a workload into ordinary runs, one for each scale or sweep, and adds the load steps to one of
//! them. A [`Report`] is derived from the folder that they leave, and from nothing else.

mod bench;
mod folder;
mod load;
mod memory;
mod plan;
mod planner;
mod report;
mod scale;
mod studies;
mod variation;

pub use folder::is_in;
pub use report::Report;
pub use studies::Studies;
