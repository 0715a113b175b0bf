//! Whether two answers to one statement agree.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::ops::Range;

use anyhow::Result;
use arrow::array::make_comparator;
use arrow::compute::SortOptions;
use rayon::prelude::*;

use super::column::Comparator;
use super::{Answer, MANY_ROWS, Ordering};

/// Rows whose floats nearly tie can sort differently on each side. Up to this many are paired by trying all.
const PAIRED_BY_SEARCH: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Different,
    /// The same rows in another order, under sort keys that the answers do not show.
    Reordered,
    /// Other rows, which a limit may have chosen among ties.
    Rechosen,
}

pub fn compare(left: &Answer, right: &Answer, ordering: &Ordering) -> Result<Likeness> {
    if left.rows != right.rows || left.columns.len() != right.columns.len() {
        return Ok(Likeness::Different);
    }
    let pair = Pair::new(left, right);
    if (0..left.rows).all(|row| pair.agree(row, row)) {
        return Ok(Likeness::Same);
    }
    let mut shown_keys = ordering.keys.iter().map_while(|&key| pair.comparators.get(key));
    if !shown_keys.all(|key| (0..left.rows).all(|row| key.compare(row, row) == Equal)) {
        return Ok(Likeness::Different);
    }
    let same_rows = pair.has_same_rows()?;
    Ok(match (same_rows, ordering.has_hidden_keys(), ordering.limited) {
        (true, false, _) => Likeness::Same,
        (true, true, _) => Likeness::Reordered,
        (false, _, true) => Likeness::Rechosen,
        (false, _, false) => Likeness::Different,
    })
}

/// Whether each row of `answer` is among the `candidates` that tie for its place.
///
/// `None` when a row is not found, but the candidates are not `whole` and end in the middle of its tie.
pub fn fits(answer: &Answer, candidates: &Answer, whole: bool, ordering: &Ordering) -> Result<Option<bool>> {
    let keys: Option<Vec<_>> = ordering.keys.iter().map(|&key| candidates.columns.get(key)).collect();
    let Some(keys) = keys else { return Ok(Some(false)) };
    let keys: Vec<_> = keys.into_iter().map(|column| Comparator::new(column, column)).collect();
    let pair = Pair::new(answer, candidates);
    let places = ordering.offset..ordering.offset.saturating_add(answer.rows);
    let mut start = 0;
    while start < places.end {
        if start == candidates.rows {
            return Ok(whole.then_some(false));
        }
        let tied = |row: &usize| keys.iter().all(|key| key.compare(start, *row) == Equal);
        let end = (start + 1..candidates.rows).find(|row| !tied(row)).unwrap_or(candidates.rows);
        let rows = start.max(places.start) - places.start..end.clamp(places.start, places.end) - places.start;
        if !rows.is_empty() && !pair.unmatched(rows, start..end)?.0.is_empty() {
            return Ok((whole || end < candidates.rows).then_some(false));
        }
        start = end;
    }
    Ok(Some(true))
}

/// Two answers side by side, over the columns that both have.
pub(super) struct Pair<'a> {
    left: &'a Answer,
    right: &'a Answer,
    comparators: Vec<Comparator<'a>>,
    /// The columns for which a row's hash stands.
    hashed: Vec<usize>,
    /// The others. Strict ones come first, so that a float's last digit rarely decides the order of rows.
    compared: Vec<usize>,
}

/// A row's hash and its index.
type Hashed = (u64, usize);

impl<'a> Pair<'a> {
    pub fn new(left: &'a Answer, right: &'a Answer) -> Self {
        let comparators: Vec<_> = left.columns.iter().zip(&right.columns).map(|(a, b)| Comparator::new(a, b)).collect();
        let is_hashed = |&column: &usize| left.columns[column].values.hashes_like(&right.columns[column].values);
        let (hashed, mut compared): (Vec<_>, Vec<_>) = (0..comparators.len()).partition(is_hashed);
        compared.sort_by_key(|&column| !comparators[column].strict);
        Self { left, right, comparators, hashed, compared }
    }

    pub fn agree(&self, left: usize, right: usize) -> bool {
        self.comparators.iter().all(|column| column.compare(left, right) == Equal)
    }

    fn has_same_rows(&self) -> Result<bool> {
        let [left, right] = [self.left, self.right].map(|answer| self.hash(answer, 0..answer.rows));
        let sum = |rows: &[Hashed]| rows.iter().map(|(hash, _)| *hash).fold(0, u64::wrapping_add);
        Ok(sum(&left) == sum(&right) && (self.compared.is_empty() || self.pair_up(left, right)?.0.is_empty()))
    }

    /// The rows of each side that have no partner on the other, whatever their order.
    pub fn unmatched(&self, left: Range<usize>, right: Range<usize>) -> Result<(Vec<usize>, Vec<usize>)> {
        self.pair_up(self.hash(self.left, left), self.hash(self.right, right))
    }

    fn pair_up(&self, left: Vec<Hashed>, right: Vec<Hashed>) -> Result<(Vec<usize>, Vec<usize>)> {
        let (left, right) = (self.sorted(self.left, left)?, self.sorted(self.right, right)?);
        let (mut only_left, mut only_right) = (Vec::new(), Vec::new());
        let (mut i, mut j) = (0, 0);
        while let (Some(&(left_hash, a)), Some(&(right_hash, b))) = (left.get(i), right.get(j)) {
            let by_values = || first_difference(self.compared.iter().map(|&at| self.comparators[at].compare(a, b)));
            let order = left_hash.cmp(&right_hash).then_with(by_values);
            match order {
                Less => only_left.push(a),
                Greater => only_right.push(b),
                Equal => {}
            }
            i += usize::from(order != Greater);
            j += usize::from(order != Less);
        }
        only_left.extend(left[i..].iter().map(|(_, row)| row));
        only_right.extend(right[j..].iter().map(|(_, row)| row));
        if only_left.len() <= PAIRED_BY_SEARCH && self.comparators.iter().any(|column| !column.strict) {
            only_left.retain(|&row| {
                let partner = only_right.iter().position(|&other| self.agree(row, other));
                partner.map(|partner| only_right.swap_remove(partner)).is_none()
            });
        }
        Ok((only_left, only_right))
    }

    fn hash(&self, answer: &Answer, rows: Range<usize>) -> Vec<Hashed> {
        let (mut hashes, columns) = (vec![0; rows.len()], &self.hashed);
        hashes.par_chunks_mut(MANY_ROWS).enumerate().for_each(|(chunk, hashes)| {
            let start = rows.start + chunk * MANY_ROWS;
            columns.iter().for_each(|&column| answer.columns[column].values.add_to_hashes(start, hashes));
        });
        hashes.into_iter().zip(rows).collect()
    }

    /// By hash, which is far quicker than by values, and among equal hashes by the other columns.
    fn sorted(&self, answer: &Answer, mut rows: Vec<Hashed>) -> Result<Vec<Hashed>> {
        let values = self.compared.iter().map(|&column| answer.columns[column].sortable());
        let columns = values.map(|values| make_comparator(values, values, SortOptions::default()));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        rows.par_sort_unstable_by_key(|(hash, _)| *hash);
        for tied in rows.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1 && !columns.is_empty()) {
            tied.par_sort_unstable_by(|a, b| first_difference(columns.iter().map(|compare| compare(a.1, b.1))));
        }
        Ok(rows)
    }
}

fn first_difference(mut orders: impl Iterator<Item = std::cmp::Ordering>) -> std::cmp::Ordering {
    orders.find(|order| *order != Equal).unwrap_or(Equal)
}
