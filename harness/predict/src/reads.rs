//! What a scan reads of a table's blocks.

use serde::Serialize;

use crate::blocks::{Blocks, GROUP, PAGE};
use crate::sample::Sample;
use crate::test::Test;

/// What some statements ask of an engine and its storage.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Reads {
    /// The scans that open any file.
    pub scans: f64,
    /// All of the table's files.
    pub listed_files: f64,
    /// Those in the partitions that are not skipped.
    pub planned_files: f64,
    /// Those that are not skipped by their bounds either.
    pub files: f64,
    /// All row groups of these.
    pub listed_row_groups: f64,
    pub row_groups: f64,
    /// Of one column.
    pub pages: f64,
    /// The rows of these pages times their columns, by format.
    pub parquet_values: f64,
    pub orc_values: f64,
    pub bytes: f64,
    /// Those of the bytes that have a fast codec, such as snappy, and a thorough one, such as zstd.
    pub fast_codec_bytes: f64,
    pub thorough_codec_bytes: f64,
    pub requests: f64,
    /// The rows that pass the filters. No layout changes them.
    pub matching_rows: f64,
}

impl Reads {
    /// Adds `other` so many `times`.
    pub fn plus(self, other: &Self, times: f64) -> Self {
        let sum = |figure: fn(&Self) -> f64| figure(&self) + times * figure(other);
        Self {
            scans: sum(|it| it.scans),
            listed_files: sum(|it| it.listed_files),
            planned_files: sum(|it| it.planned_files),
            files: sum(|it| it.files),
            listed_row_groups: sum(|it| it.listed_row_groups),
            row_groups: sum(|it| it.row_groups),
            pages: sum(|it| it.pages),
            parquet_values: sum(|it| it.parquet_values),
            orc_values: sum(|it| it.orc_values),
            bytes: sum(|it| it.bytes),
            fast_codec_bytes: sum(|it| it.fast_codec_bytes),
            thorough_codec_bytes: sum(|it| it.thorough_codec_bytes),
            requests: sum(|it| it.requests),
            matching_rows: sum(|it| it.matching_rows),
        }
    }
}

/// The blocks that a scan cannot skip. Each array goes by level: files, row groups and pages.
#[derive(Clone, Copy, Default)]
pub struct Touched {
    /// Those whose bounds are looked at.
    pub listed: [f64; 3],
    pub read: [f64; 3],
    pub rows: [f64; 3],
    /// The rows of the row groups whose bloom filters are read.
    pub probed_rows: f64,
}

/// One scan's way down a table's blocks.
pub struct Walk<'a> {
    pub sample: &'a Sample,
    pub test: &'a Test,
    /// The axes that have bloom filters.
    pub bloom_filters: &'a [usize],
    pub skips_pages: bool,
}

impl Walk<'_> {
    pub fn through(&self, partitions: &[Blocks]) -> Touched {
        let mut touched = Touched::default();
        for partition in partitions.iter().filter(|partition| self.test.share(partition, &|_| None) > 0.0) {
            touched.listed[0] += partition.inner_count();
            partition.inner.iter().for_each(|files| self.visit(files, 0, 1.0, &mut touched));
        }
        touched
    }

    /// `chance` is that of the bloom filters above letting these blocks pass.
    fn visit(&self, blocks: &Blocks, level: usize, mut chance: f64, touched: &mut Touched) {
        let by_bounds = self.test.share(blocks, &|_| None);
        if by_bounds == 0.0 {
            return;
        }
        if level == GROUP && !self.bloom_filters.is_empty() {
            touched.probed_rows += by_bounds * blocks.rows;
            chance = self.test.share(blocks, &|axis| self.bloom_rows(blocks, axis)) / by_bounds;
        }
        let share = by_bounds * chance;
        touched.read[level] += share * blocks.count;
        touched.rows[level] += share * blocks.rows;
        if level < PAGE {
            touched.listed[level + 1] += share * blocks.inner_count();
        }
        if level == GROUP && !self.skips_pages {
            touched.read[PAGE] += share * blocks.inner_count();
            touched.rows[PAGE] += share * blocks.rows;
        } else {
            blocks.inner.iter().for_each(|inner| self.visit(inner, level + 1, chance, touched));
        }
    }

    fn bloom_rows(&self, groups: &Blocks, axis: usize) -> Option<f64> {
        let range = groups.bounds[axis].width() / groups.cuts[axis] / f64::from(self.sample.axes[axis].last_rank() + 1);
        self.bloom_filters.contains(&axis).then(|| groups.rows / groups.count / range)
    }
}
