//! A scan's filter in ranks, and the share of some blocks that it cannot skip.

use std::ops::Bound;

use anyhow::Result;
use arrow::array::ArrayRef;
use itertools::Itertools;
use layoutbench_datafusion::Filter;

use crate::axis::{Axis, DAY_SECONDS, Rank};
use crate::blocks::{Blocks, Span};

/// DataFusion holds no longer list against a block's bounds, but only the range from its least to its greatest value.
const LONGEST_LIST: usize = 20;

pub enum Test {
    And(Vec<Test>),
    Or(Vec<Test>),
    Within {
        axis: usize,
        /// Ascending.
        spans: Vec<Span>,
        /// For a short list of values: the share of the table's rows that have one of them.
        frequency: Option<f64>,
    },
}

impl Test {
    /// `axis_of` finds a column's axis by its name.
    pub fn new(filter: &Filter, axes: &[Axis], axis_of: &impl Fn(&str) -> Option<usize>) -> Result<Self> {
        let all = |parts: &[Filter]| parts.iter().map(|part| Self::new(part, axes, axis_of)).try_collect();
        Ok(match filter {
            Filter::And(parts) => Self::and(all(parts)?),
            Filter::Or(parts) => Self::Or(all(parts)?),
            Filter::Range { column, low, high, by_day } => match axis_of(column) {
                Some(axis) => {
                    Self::Within { axis, spans: vec![span(&axes[axis], low, high, *by_day)?], frequency: None }
                }
                None => Self::And(Vec::new()),
            },
            Filter::Among { column, values } => match axis_of(column) {
                Some(axis) => Self::among(axis, &axes[axis], values)?,
                None => Self::And(Vec::new()),
            },
        })
    }

    /// Two bounds of one column become one range, as they are not two independent chances.
    fn and(parts: Vec<Self>) -> Self {
        let mut joined = Vec::new();
        for part in parts.into_iter().flat_map(|part| if let Self::And(inner) = part { inner } else { vec![part] }) {
            let same = joined.iter_mut().find_map(|other| match (other, &part) {
                (Self::Within { axis, spans, .. }, Self::Within { axis: own, spans: more, frequency: None })
                    if axis == own && more.len() == 1 =>
                {
                    Some((spans, more[0]))
                }
                _ => None,
            });
            match same {
                Some((spans, range)) => {
                    *spans = spans.iter().map(|span| span.within(range)).filter(|span| !span.is_empty()).collect()
                }
                None => joined.push(part),
            }
        }
        Self::And(joined)
    }

    fn among(position: usize, axis: &Axis, values: &ArrayRef) -> Result<Self> {
        let numbers = axis.numbering.numbers(values)?.into_iter().filter(|number| !number.is_nan());
        let numbers = numbers.sorted_unstable_by(f64::total_cmp).dedup().collect_vec();
        let spans = numbers.iter().map(|&number| Span { low: axis.before(number), high: axis.after(number) });
        let frequency = (numbers.len() <= LONGEST_LIST).then(|| numbers.iter().map(|&it| axis.frequency(it)).sum());
        Ok(Self::Within { axis: position, spans: spans.collect(), frequency })
    }

    /// The share of `blocks` that has to be read. For an axis with bloom filters, `bloom` gives how many rows a block
    /// would have if it were as dense over the axis's whole range.
    pub fn share(&self, blocks: &Blocks, bloom: &impl Fn(usize) -> Option<f64>) -> f64 {
        match self {
            Self::And(parts) => parts.iter().map(|part| part.share(blocks, bloom)).product(),
            Self::Or(parts) => parts.iter().map(|part| part.share(blocks, bloom)).sum::<f64>().min(1.0),
            Self::Within { axis, spans, frequency } => {
                let by_bounds = overlap(spans, blocks.bounds[*axis], blocks.cuts[*axis]);
                match (frequency, bloom(*axis)) {
                    (Some(frequency), Some(rows)) => by_bounds * (1.0 - (-frequency * rows).exp()),
                    _ => by_bounds,
                }
            }
        }
    }

    /// Whether the row with these ranks passes.
    pub fn passes(&self, rank: &impl Fn(usize) -> Rank) -> bool {
        match self {
            Self::And(parts) => parts.iter().all(|part| part.passes(rank)),
            Self::Or(parts) => parts.iter().any(|part| part.passes(rank)),
            Self::Within { axis, spans, .. } => {
                let rank = rank(*axis);
                spans.get(spans.partition_point(|span| span.high < rank)).is_some_and(|span| span.low <= rank)
            }
        }
    }

    /// The axes that it tests, each with whether it asks for single values.
    pub fn axes(&self) -> Vec<(usize, bool)> {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::axes).collect(),
            Self::Within { axis, frequency, .. } => vec![(*axis, frequency.is_some())],
        }
    }
}

fn span(axis: &Axis, low: &Bound<ArrayRef>, high: &Bound<ArrayRef>, by_day: bool) -> Result<Span> {
    let number = |value: &ArrayRef| anyhow::Ok(axis.numbering.numbers(value)?[0]);
    let after = |number: f64| if by_day { axis.before(number + DAY_SECONDS) } else { axis.after(number) };
    Ok(Span {
        low: match low {
            Bound::Included(value) => axis.before(number(value)?),
            Bound::Excluded(value) => after(number(value)?),
            Bound::Unbounded => 0,
        },
        high: match high {
            Bound::Included(value) => after(number(value)?),
            Bound::Excluded(value) => axis.before(number(value)?),
            Bound::Unbounded => axis.last_rank(),
        },
    })
}

/// The share of some blocks that `spans` touch, if the blocks cut the range `bounds` into so many parts.
fn overlap(spans: &[Span], bounds: Span, cuts: f64) -> f64 {
    let hull;
    let spans = match spans {
        [first, .., last] if spans.len() > LONGEST_LIST && bounds.low < bounds.high => {
            hull = [Span { low: first.low, high: last.high }];
            &hull
        }
        _ => &spans[spans.partition_point(|span| span.high < bounds.low)..],
    };
    let common = spans.iter().take_while(|span| span.low <= bounds.high).map(|span| span.within(bounds));
    let shares = common.filter(|span| !span.is_empty()).map(|span| span.width() / bounds.width() + cuts.recip());
    shares.sum::<f64>().min(1.0)
}
