//! Each table's last column: pieces of the [`pool`], cut where `dbgen` cuts them.

use arrow::array::{ArrayRef, AsArray, StringArray, StringBuilder};
use arrow::datatypes::Int64Type;
use tpchgen::generators::SupplierGenerator;
use tpchgen::random::RowRandomInt;

use super::pool;

/// The library keeps these numbers private.
pub struct CommentColumn {
    pub seed: i64,
    pub mean_length: i32,
    /// Each key has random numbers for this many comments, whether it uses them or not.
    pub most_per_key: i32,
}

pub struct Comments {
    random: RowRandomInt,
    shortest: i32,
    longest: i32,
    last_key: Option<i64>,
}

impl Comments {
    pub fn new(column: &CommentColumn, keys_before: i64) -> Self {
        let mut random = RowRandomInt::new(column.seed, 2 * column.most_per_key);
        random.advance_rows(keys_before);
        Self { random, shortest: column.mean_length * 2 / 5, longest: column.mean_length * 8 / 5, last_key: None }
    }

    /// The comments of the next rows, which have these keys.
    pub fn next(&mut self, keys: &ArrayRef) -> StringArray {
        let (pool, keys) = (pool::text(), keys.as_primitive::<Int64Type>().values());
        let mut place = |key: &i64| {
            if self.last_key.replace(*key).is_some_and(|last| last != *key) {
                self.random.row_finished();
            }
            let start = self.random.next_int(0, pool.len() as i32 - self.longest) as usize;
            start..start + self.random.next_int(self.shortest, self.longest) as usize
        };
        let places: Vec<_> = keys.iter().map(&mut place).collect();
        // Slicing reads both ends of a piece. In a loop of its own, many such reads wait for memory at once.
        let pieces: Vec<&str> = places.into_iter().map(|place| &pool[place]).collect();
        let mut comments = StringBuilder::with_capacity(pieces.len(), pieces.iter().map(|piece| piece.len()).sum());
        pieces.iter().for_each(|piece| comments.append_value(piece));
        comments.finish()
    }
}

/// A few suppliers have a customer's verdict written over their comment. The library has written it over `stand_ins`,
/// which are as long as `comments`.
pub fn with_verdicts(comments: &StringArray, stand_ins: &ArrayRef) -> StringArray {
    let words = [
        SupplierGenerator::BBB_BASE_TEXT,
        SupplierGenerator::BBB_COMPLAINT_TEXT,
        SupplierGenerator::BBB_RECOMMEND_TEXT,
    ];
    let with_verdict = |(comment, stand_in): (&str, &str)| {
        let mut comment = comment.to_owned();
        for (start, word) in words.iter().flat_map(|word| stand_in.match_indices(word)) {
            comment.replace_range(start..start + word.len(), word);
        }
        Some(comment)
    };
    comments.iter().flatten().zip(stand_ins.as_string_view().iter().flatten()).map(with_verdict).collect()
}
