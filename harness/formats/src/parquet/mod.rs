//! Parquet.

pub mod copy;
mod int96;
mod legacy;
mod physical;
mod range_index;
pub mod read;
mod stored;
