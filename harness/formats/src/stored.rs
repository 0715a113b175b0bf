//! What a file's footers tell of its row groups or stripes.

use arrow::array::ArrayRef;

/// The least and the greatest value, each in an array of one. They enclose the values, and need not be among them.
pub type Bounds = [ArrayRef; 2];

pub struct GroupDetails {
    pub rows: u64,
    /// For each top-level column.
    pub columns: Vec<ColumnBytes>,
    /// Parquet's column and offset index, or ORC's row index.
    pub has_page_index: bool,
    /// Whether any column has a minimum and a maximum.
    pub has_statistics: bool,
    /// For each column that was asked for.
    pub bounds: Vec<Option<Bounds>>,
}

/// As stored, without indexes and bloom filters.
#[derive(Clone, Copy, Default)]
pub struct ColumnBytes {
    pub all: u64,
    pub dictionary: u64,
}

/// What bears on the memory that a top-level column takes once it is decoded.
#[derive(Clone, Copy, Default)]
pub struct ValueSizes {
    pub is_free_of_nulls: bool,
    /// For text and bytes, a length that the mean of the values does not pass.
    pub mean_length: Option<u64>,
}
