//! Which shapes become queries.

use std::cmp::Reverse;

use crate::tally::Shape;

pub struct Selection {
    /// Heaviest first. Each stands for itself.
    pub heavy: Vec<Shape>,
    /// Each stands for an equal part of `tail_reads`.
    pub tail: Vec<Shape>,
    pub tail_reads: u64,
}

/// Samples in proportion to the counts. A shape that would be drawn for certain keeps its own count.
pub fn select(mut shapes: Vec<Shape>, most: usize) -> Selection {
    shapes.sort_unstable_by_key(|shape| (Reverse(shape.count), shape.id));
    let mut left: u128 = shapes.iter().map(|shape| u128::from(shape.count)).sum();
    let mut heavy = 0;
    while shapes.get(heavy).is_some_and(|shape| u128::from(shape.count) * (most - heavy) as u128 >= left) {
        left -= u128::from(shapes[heavy].count);
        heavy += 1;
    }
    // In this order, each set of tables gets its share of the draws.
    let mut rest = shapes.split_off(heavy);
    rest.sort_by_key(|shape| shape.access);
    let (draws, mut passed, mut tail) = ((most - heavy) as u128, 0, Vec::new());
    for shape in rest {
        passed += u128::from(shape.count);
        // Each draw is in the middle of its part of the tail.
        if 2 * draws * passed > (2 * tail.len() as u128 + 1) * left {
            tail.push(shape);
        }
    }
    Selection { heavy: shapes, tail, tail_reads: left.try_into().unwrap_or(u64::MAX) }
}
