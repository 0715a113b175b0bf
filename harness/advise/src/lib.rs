//! Which layout serves a user's queries best on their own tables: searched on paper, and proven by measurement.
//!
//! The [`mix`] of statements first runs on the [`baseline`]. For each [`subject`] that the [`survey`] finds worth it, [`propose`]
//! predicts thousands of layouts, with a [`timing`] that real runs calibrate, and ranks them by the [`objective`]. The
//! [`search`] writes the best few to a [`scratch`] folder, and lets each [`heat`] [`race`] on a [`bench`](mod@bench) of real
//! engines. Other statements then [`confirm`] the winner. If a table was too large to rewrite, a [`projection`] carries
//! the gain from its part to its full size. The [`Adviser`] does all that for two [`answers`], and gives an [`Advice`].

mod advice;
mod adviser;
mod answers;
mod baseline;
mod bench;
mod command;
mod conclusion;
mod confirm;
mod heat;
mod mix;
mod objective;
mod output;
mod projection;
mod propose;
mod race;
mod scratch;
mod search;
mod statements;
mod subject;
mod survey;
#[cfg(test)]
mod tests;
mod timing;

pub use advice::{Advice, Verdict};
pub use adviser::{Adviser, Request};
pub use objective::{Goal, Objective};
