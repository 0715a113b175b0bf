//! The one writer: it sorts, clusters and cuts rows into the files of a layout, for every command.
//!
//! The [`sort`] makes runs of the rows. [`arrange`] merges them, has them [`cluster`]ed if the layout asks, and hands
//! them to the cutter ([`cut`]), which encodes row groups and gives them to an [`output`].

mod arrange;
mod cluster;
mod cut;
mod output;
mod queue;
mod sort;
mod split;
mod tiles;

pub use arrange::{Clustering, Runs};
pub use cut::{Cutter, Files};
pub use output::Destination;
pub use queue::{Queue, count};
pub use sort::{MEMORY_BUDGET, Run, Sorter, Spill, normalise};
pub use split::{Partition, Sizes, Split};
pub use tiles::Tile;
