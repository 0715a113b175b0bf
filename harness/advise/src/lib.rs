//! Which layout makes a user's queries fastest on their own tables, by measurement.
//!
//! The queries' [`filters`] and the tables' [`columns`] suggest [`keys`], from which [`propose`] makes layouts. The
//! [`search`] writes them to a [`scratch`] folder and lets them [`race`] on a [`bench`](mod@bench) of real engines. Fresh
//! samples then [`confirm`] the winner. The [`Adviser`] does all that, and gives an [`Advice`].

mod advice;
mod adviser;
mod bench;
mod columns;
mod command;
mod conclusion;
mod confirm;
mod filters;
mod keys;
mod output;
mod propose;
mod race;
mod scratch;
mod search;
#[allow(dead_code)]
mod statements;
#[cfg(test)]
mod tests;

pub use advice::{Advice, Verdict};
pub use adviser::{Adviser, Request};
