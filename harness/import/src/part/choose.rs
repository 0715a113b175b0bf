//! Which rows make up a part.

use std::ops::Range;

use itertools::Itertools;

use crate::groups::StoredGroup;

/// With fewer whole partitions or files than this, a part would show too little of the table.
const FEWEST_FILES: u64 = 4;
const FEWEST_GROUPS: u64 = 2;

/// Ranges of the table's rows, in order and apart, that have about `wanted` rows and at most 1.5 times that.
pub fn choose(groups: &[StoredGroup], wanted: u64) -> Vec<Range<u64>> {
    let units = |is_same: fn(&StoredGroup, &StoredGroup) -> bool| {
        consecutive(groups.chunk_by(is_same).map(|unit| unit.iter().map(|group| group.rows).sum()))
    };
    let single = units(|_, _| false);
    let total = single.last().map_or(0, |last| last.end);
    if total <= wanted {
        return single;
    }
    let fitting = |units: Vec<Range<u64>>| {
        let do_enough_fit = wanted / total.div_ceil(units.len() as u64) >= FEWEST_FILES;
        if do_enough_fit { spread(&units, total, wanted, FEWEST_FILES) } else { None }
    };
    fitting(units(|a, b| a.partition == b.partition))
        .or_else(|| fitting(units(|a, b| a.file == b.file)))
        .or_else(|| spread(&single, total, wanted, FEWEST_GROUPS))
        .unwrap_or_else(|| runs(&single, total, wanted))
}

/// The rows of units that follow one another, without the empty ones.
fn consecutive(lengths: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let ends = lengths.filter(|&length| length > 0).scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).tuple_windows().map(|(start, end)| start..end).collect()
}

/// At least `fewest` units at even steps, unless these are far from the `wanted` rows.
fn spread(units: &[Range<u64>], total: u64, wanted: u64, fewest: u64) -> Option<Vec<Range<u64>>> {
    let scaled = |count: u64, rows: u64| (count as f64 * wanted as f64 / rows as f64).round() as u64;
    let available = units.len() as u64;
    let mut count = scaled(available, total).max(fewest).min(available);
    while count >= fewest {
        let chosen = (0..count).map(|step| units[((2 * step + 1) * available / (2 * count)) as usize].clone());
        let rows: u64 = chosen.clone().map(|unit| unit.end - unit.start).sum();
        if rows <= wanted + wanted / 2 {
            return (rows >= wanted - wanted / 3).then(|| chosen.collect());
        }
        count = scaled(count, rows).min(count - 1);
    }
    None
}

/// Runs of rows from each half of the table. Each stays within one group if that has room for it.
fn runs(groups: &[Range<u64>], total: u64, wanted: u64) -> Vec<Range<u64>> {
    let run = |half: Range<u64>, length: u64| {
        let middle = half.start.midpoint(half.end);
        let group = &groups[groups.partition_point(|group| group.end <= middle)];
        let start = group.start.min(half.end - length).max(half.start);
        start..start + length
    };
    let both = [run(0..total / 2, wanted / 2), run(total / 2..total, wanted - wanted / 2)];
    both.into_iter().filter(|run| !run.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_part_is_near_its_size_however_uneven_the_groups(
            lengths in prop::collection::vec(prop_oneof![0..4u64, 0..100u64, 0..10_000u64], 1..80),
            wanted in 1..20_000u64,
        ) {
            let group = |(position, &rows): (usize, &u64)| StoredGroup {
                partition: position / 6,
                file: position / 2,
                rows,
                column_bytes: Vec::new(),
                dictionary_bytes: Vec::new(),
                has_page_index: false,
                has_statistics: false,
                bounds: Vec::new(),
            };
            let chosen = choose(&lengths.iter().enumerate().map(group).collect_vec(), wanted);
            let total: u64 = lengths.iter().sum();
            let rows: u64 = chosen.iter().map(|range| range.end - range.start).sum();
            prop_assert!(2 * rows <= 3 * wanted && 3 * rows >= 2 * wanted.min(total));
            prop_assert!(chosen.iter().tuple_windows().all(|(a, b)| a.end <= b.start));
            prop_assert!(chosen.iter().all(|range| range.end <= total));
        }
    }
}
