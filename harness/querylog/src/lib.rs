//! A query history as a few weighted queries.
//!
//! A [`log`] is read twice, so that memory holds a few numbers for each shape and no text but that of the kept ones.
//! The first pass counts each [`statement`] under its shape. Once the dataset's [`tables`] are known, [`select`] chooses
//! among the shapes, and the second pass draws a [`sample`] of each, from which [`queries`] are made.

mod damaged;
mod export;
mod history;
mod lexer;
mod log;
mod queries;
mod rows;
mod sample;
mod select;
mod skip;
mod statement;
mod tables;
mod tally;
#[cfg(test)]
mod tests;

pub use history::History;
pub use queries::Dialects;
