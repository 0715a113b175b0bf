//! What queries would read under a layout of a table, at its full size, without writing it.
//!
//! A [`reservoir`] of real rows and the table's footers give a [`sample`] of the columns that queries filter by, each on
//! an [`axis`] of ranks. The sample is cut into [`blocks`] as the writer would cut the table, and each query's [`test`]
//! is held against their bounds. The [`sizes`] of the columns turn rows into bytes. A [`Predictor`] joins all that.

mod axis;
mod blocks;
mod predictor;
mod reads;
mod reservoir;
mod sample;
mod sizes;
mod test;

pub use predictor::{Forecast, Key, Precision, Predictor};
pub use reads::Reads;
pub use reservoir::Reservoir;
