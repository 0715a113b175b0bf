//! What a table of any format is cut into.

use std::ops::Range;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::Field;

/// Rows that would take more memory than this are read in several pieces.
pub const PIECE_BYTES: u64 = 64 << 20;

/// Small pieces are gathered into chunks of about this size.
pub const CHUNK_BYTES: u64 = 4 << 20;

/// Rows of one file that can be read apart from the others.
pub struct Piece {
    /// The position of its file among the table's.
    pub file: usize,
    pub rows: u64,
    /// About what the rows take in memory.
    pub bytes: u64,
}

/// A table's files, examined.
pub struct Contents {
    pub fields: Vec<Field>,
    pub pieces: Vec<Piece>,
    pub reader: Box<dyn PieceReader>,
}

pub trait PieceReader: Sync {
    /// The rows of the piece at this position, with the columns that its file has.
    fn read(&self, piece: usize) -> Result<Vec<RecordBatch>>;
}

/// The positions of the pieces in each chunk, given the bytes of each piece.
pub fn chunks(pieces: impl ExactSizeIterator<Item = u64>) -> Vec<Range<usize>> {
    let (mut chunks, mut first, mut bytes, count) = (Vec::new(), 0, 0, pieces.len());
    for (position, piece) in pieces.enumerate() {
        bytes += piece;
        if bytes >= CHUNK_BYTES || position + 1 == count {
            chunks.push(first..position + 1);
            (first, bytes) = (position + 1, 0);
        }
    }
    chunks
}
