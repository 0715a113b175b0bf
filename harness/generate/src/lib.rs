//! Writing a dataset's tables in any number of layouts.
//!
//! A [`plan`] says what a layout means for a table, and [`folder`] whether it has to be written. [`table`] then makes its
//! rows once, and hands them to the writer for each of the [`layouts`].

mod clock;
mod derive;
mod files;
mod flush;
mod folder;
mod key;
mod layouts;
mod log;
mod partitions;
mod plan;
mod readable;
mod room;
mod shard;
mod stream;
mod table;
mod table_sorter;

pub use clock::Clock;
pub use derive::derive_table;
pub use flush::{FlushWriter, FlushedFile};
pub use layouts::{write_layouts, write_layouts_within, write_scratch};
pub use plan::check_layout;
pub use shard::{Gathered, write_shard};
pub use stream::mean_row_bytes;
