//! What a finished run keeps of an answer: enough to tell that a later one differs, and none of its values.

use anyhow::Result;
use itertools::Itertools;
use layoutbench_protocol::ArrowRows;
use layoutbench_results::AnswerDigest;
use rayon::prelude::*;

use super::column::Values;
use super::{Answer, Ordering, least_share};

/// Covers what every right answer shares, in any order: no floats, and under a limit only the sort keys.
///
/// Fails if the result has a value that no [`Answer`] can hold. Stored runs hold digests, so the hash of a given
/// `columns` text must never change.
pub fn digest(result: &ArrowRows, ordering: &Ordering) -> Result<Option<AnswerDigest>> {
    // Batch by batch, which takes next to no memory, unless a column's kind depends on the batch.
    let batches = result.batches.par_iter().with_min_len(least_share(result.count()));
    let parts = batches.map(|batch| Ok(sum(&Answer::new(&batch.clone().into())?, ordering)));
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    let total = match parts.iter().map(|part| part.as_ref().map(|(columns, _)| columns)).all_equal_value() {
        Ok(_) => parts.into_iter().flatten().reduce(|(columns, a), (_, b)| (columns, a.wrapping_add(b))),
        Err(_) => sum(&Answer::new(result)?, ordering),
    };
    let digest = total.map(|(columns, sum)| AnswerDigest { columns, hash: format!("{sum:016x}") });
    Ok(digest.filter(|_| !ordering.has_inner_limit()))
}

/// What the covered columns are, and the sum of their rows' hashes.
fn sum(answer: &Answer, ordering: &Ordering) -> Option<(String, u64)> {
    let covered =
        || answer.columns.iter().enumerate().filter(|(at, _)| !ordering.limited || ordering.keys.contains(at));
    // Where a float is a sort key, its last digits choose among the rows.
    let has_float = covered().any(|(_, column)| matches!(column.values, Values::Float { .. }));
    if ordering.limited && (has_float || ordering.has_hidden_keys()) {
        return None;
    }
    let (mut rows, mut columns) = (vec![0; answer.rows], Vec::new());
    for (at, column) in covered() {
        column.values.add_to_hashes(0, &mut rows);
        match &column.values {
            Values::Exact(values) => columns.push(format!("{at}:exact{}", values.scale())),
            Values::Instant(values) => columns.push(format!("{at}:instant{}", values.scale())),
            Values::Text(_) => columns.push(format!("{at}:text")),
            Values::Float { .. } => {}
        }
    }
    (!columns.is_empty()).then(|| (columns.join(","), rows.into_iter().fold(0, u64::wrapping_add)))
}
