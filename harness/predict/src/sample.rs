//! Rows that stand for a whole table, in the columns that queries filter by.
//!
//! The reservoir may hold only a part of the table. So each sampled row takes the values of the reservoir's row at the
//! same relative place, unless they lie outside the bounds that the footers give for its own place.

use std::ops::Range;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use itertools::Itertools;
use layoutbench_import::StoredGroup;
use rayon::prelude::*;

use crate::axis::{Axis, DAY_SECONDS, Numbering, Rank};

const SAMPLE_ROWS: f64 = 65_536.0;
const LEAST_ROWS_A_PARTITION: usize = 4;

pub struct Sample {
    pub table_rows: f64,
    pub axes: Vec<Axis>,
    /// By axis, and then by row.
    pub ranks: Vec<Vec<Rank>>,
    /// The same for the reservoir's rows.
    pub reservoir_ranks: Vec<Vec<Rank>>,
    /// How many of the table's rows each stands for.
    pub weights: Vec<f64>,
    /// The sampled rows of each stored group, and of each present partition.
    pub groups: Vec<Range<usize>>,
    pub partitions: Vec<Range<usize>>,
    /// By axis, and then by group: the ranks of its bounds, if its footer has them.
    pub bounds: Vec<Vec<Option<[Rank; 2]>>>,
}

/// Where a sampled row lies.
struct Place {
    group: usize,
    /// From 0 to 1.
    in_group: f64,
    in_table: f64,
}

impl Sample {
    /// The bounds of `groups` are those of `columns`. A column without an order gets no axis.
    pub fn new(reservoir: &RecordBatch, columns: &[usize], groups: &[StoredGroup]) -> Result<Self> {
        let rows = groups.iter().map(|group| group.rows as f64).sum::<f64>();
        let mut sample = Self {
            table_rows: rows,
            axes: Vec::new(),
            ranks: Vec::new(),
            reservoir_ranks: Vec::new(),
            weights: Vec::new(),
            groups: Vec::new(),
            partitions: Vec::new(),
            bounds: Vec::new(),
        };
        let places = sample.place_rows(groups, rows);
        for (slot, &column) in columns.iter().enumerate() {
            let values = reservoir.column(column);
            let bounds = groups.iter().map(|group| group.bounds[slot].as_ref());
            let known = bounds.clone().flatten().flatten().chain([values]);
            let Some(numbering) = Numbering::new(values.data_type(), known)? else { continue };
            let bounds: Vec<Option<[f64; 2]>> = bounds
                .map(|ends| {
                    ends.map(|[low, high]| Ok([numbering.numbers(low)?[0], numbering.numbers(high)?[0]])).transpose()
                })
                .collect::<Result<_>>()?;
            let (real, step) = (numbering.numbers(values)?, step_of(values.data_type()));
            let sampled = places.iter().map(|place| place.value(&real, bounds[place.group], step)).collect_vec();
            let axis = Axis::new(column, numbering, &sampled, rows);
            let ranks = |numbers: &[f64]| numbers.par_iter().map(|&number| axis.rank(number)).collect();
            sample.ranks.push(ranks(&sampled));
            sample.reservoir_ranks.push(ranks(&real));
            sample.bounds.push(bounds.iter().map(|ends| ends.map(|ends| ends.map(|it| axis.rank(it)))).collect());
            sample.axes.push(axis);
        }
        Ok(sample)
    }

    /// Spaces the rows evenly within each partition.
    fn place_rows(&mut self, groups: &[StoredGroup], rows: f64) -> Vec<Place> {
        let (mut places, mut passed) = (Vec::new(), 0.0);
        for partition in groups.chunk_by(|a, b| a.partition == b.partition) {
            let own = partition.iter().map(|group| group.rows).sum::<u64>();
            let count = ((own as f64 * SAMPLE_ROWS / rows) as usize).max(LEAST_ROWS_A_PARTITION).min(own as usize);
            let (first, weight) = (places.len(), own as f64 / count as f64);
            let mut at = (0..count).map(|row| (row as f64 + 0.5) * weight).peekable();
            let mut start = 0.0;
            for group in partition {
                let (before, end) = (places.len(), start + group.rows as f64);
                places.extend(at.peeking_take_while(|at| *at < end).map(|at| Place {
                    group: self.groups.len(),
                    in_group: (at - start) / group.rows as f64,
                    in_table: (passed + at) / rows,
                }));
                self.groups.push(before..places.len());
                start = end;
            }
            self.weights.resize(places.len(), weight);
            self.partitions.push(first..places.len());
            passed += own as f64;
        }
        places
    }

    /// The axis of the table's column at this position.
    pub fn axis_of(&self, column: usize) -> Option<usize> {
        self.axes.iter().position(|axis| axis.column == column)
    }
}

impl Place {
    fn value(&self, real: &[f64], bounds: Option<[f64; 2]>, step: Option<f64>) -> f64 {
        let value = real.get((self.in_table * real.len() as f64) as usize).copied().unwrap_or(f64::NAN);
        match (bounds, step) {
            (Some([low, high]), Some(step)) if value < low || value > high => {
                low + (self.in_group * ((high - low) / step + 1.0)).floor() * step
            }
            (Some([low, high]), None) if value < low || value > high => low + self.in_group * (high - low),
            _ => value,
        }
    }
}

/// The distance between neighbouring values, unless they are as good as continuous.
fn step_of(data_type: &DataType) -> Option<f64> {
    match data_type {
        DataType::Date32 | DataType::Date64 => Some(DAY_SECONDS),
        DataType::Timestamp(..) => None,
        other if other.is_numeric() && !other.is_integer() => None,
        _ => Some(1.0),
    }
}
