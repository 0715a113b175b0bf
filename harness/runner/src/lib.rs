//! Scheduling engines, and ruling on their answers.
//!
//! A [`Plan`] is a checked workload. A [`Study`] is a plan with its data and its run folder; it takes samples, each in a
//! [`Slot`]: the engine process of one configuration in one round. [`LiveEngines`] lends the slots to an experiment, and
//! [`take_samples`] runs the one that a workload asks for.

mod contention;
mod distinct;
mod folder;
mod judge;
mod ledger;
mod live;
mod loaded;
mod meter_command;
mod names;
mod plan;
mod sampling;
mod served;
mod study;
mod vote;

pub use folder::{RunFolder, new_path_below};
pub use live::LiveEngines;
pub use meter_command::meter_command;
pub use plan::Plan;
pub use sampling::{take_fixed_runs, take_samples};
pub use study::{Overlap, Slot, Study, Usage};
