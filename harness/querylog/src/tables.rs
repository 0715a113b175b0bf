//! Whether the tables that a shape reads are the dataset's.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;
use layoutbench_spec::Catalog;

use crate::skip::Skip;
use crate::tally::{Access, Shape};

/// For `shop.orders`, both that and `orders`.
pub fn endings(path: &[String]) -> impl Iterator<Item = String> {
    (0..path.len()).map(|start| path[start..].join("."))
}

/// For each access, why its shapes are skipped.
pub fn judge(accesses: &IndexSet<Access>, shapes: &[Shape], catalog: &Catalog) -> Vec<Option<Skip>> {
    let names = own_names(accesses, shapes, catalog);
    let is_own = |path: &&Vec<String>| catalog.table_at(path).is_some_and(|table| names[table].contains(path));
    let judge = |access: &Access| {
        let own = access.tables.iter().filter(is_own).count();
        match access.flaw {
            Some(Skip::NotARead | Skip::Refused) => access.flaw,
            _ if own == 0 => Some(Skip::OtherTables),
            None if own < access.tables.len() => Some(Skip::MissingTable),
            flaw => flaw,
        }
    };
    accesses.iter().map(judge).collect()
}

/// The names that stand for each table. Of `prod.orders` and `staging.orders`, that is the one which is read more.
fn own_names<'a>(
    accesses: &'a IndexSet<Access>,
    shapes: &[Shape],
    catalog: &'a Catalog,
) -> HashMap<&'a String, Vec<&'a Vec<String>>> {
    let mut reads = vec![0_u64; accesses.len()];
    for shape in shapes.iter().filter(|shape| accesses[shape.access].flaw != Some(Skip::NotARead)) {
        reads[shape.access] = reads[shape.access].saturating_add(shape.count);
    }
    let uses = accesses.iter().zip(reads).flat_map(|(access, reads)| {
        access.tables.iter().filter_map(move |path| Some(((catalog.table_at(path)?, path), reads)))
    });
    let uses = uses.into_grouping_map().fold(0_u64, |sum, _, reads| sum.saturating_add(reads));
    let mut names = HashMap::<_, Vec<&Vec<String>>>::new();
    for ((table, path), _) in uses.into_iter().sorted_by_key(|&(name, reads)| (Reverse(reads), name)) {
        let known = names.entry(table).or_default();
        // A server's name for a table can end in another word.
        let can_agree =
            |other: &&Vec<String>| path.last() != other.last() || path.ends_with(other) || other.ends_with(path);
        if known.iter().all(can_agree) {
            known.push(path);
        }
    }
    names
}
