//! A user's Parquet, ORC, CSV and JSON Lines tables as a source of rows.
//!
//! [`catalog`] tells which tables a path holds, and [`find`] lists a table's files. Opening it settles its types and cuts the files into pieces, from footers
//! ([`columnar`]) or from one scan of the [`text`]. A [`table`] then reads pieces on any thread, in the table's types.

mod catalog;
mod columnar;
mod conform;
mod cut;
mod dataset;
mod definition;
mod existing;
mod find;
mod groups;
mod logged;
mod part;
mod piece;
mod present;
mod recent;
mod row_size;
mod table;
mod text;
mod view;

pub use dataset::{Dataset, OwnData};
pub use existing::ExistingTable;
pub use find::is_data_file;
pub use groups::{StoredGroup, stored_groups};
pub use part::cut_part;
pub use present::Presented;
pub use text::input::Input as TextInput;
pub use text::rows::{CsvRows, RowParser, RowPlace};
pub use view::Readers;
