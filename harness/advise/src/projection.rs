//! What the calibrated timing says of whole layouts, at the size at which they were raced and at their full size.

use std::collections::BTreeMap;

use itertools::Itertools;
use layoutbench_predict::{Forecast, Reads};
use layoutbench_results::Estimate;
use rand::RngExt;
use rand_pcg::Pcg64;
use rayon::prelude::*;

use crate::mix::Task;
use crate::objective::Usage;
use crate::subject::Forecasts;
use crate::timing::{Observation, Timing};

const RESAMPLES: u128 = 48;
/// In a resample, each guessed term is off by up to this factor.
const DOUBT: f64 = 3.0;
/// What the timing leaves out adds this to the interval's logarithm for each factor of e between the sizes.
const MARGIN_BY_SCALE: f64 = 0.1;

/// The forecasts for one layout of each table that is searched, by the table's name.
#[derive(Clone, Default)]
pub struct Outlook(pub BTreeMap<String, Forecasts>);

#[derive(Clone, Copy)]
pub enum Size {
    Raced,
    Full,
}

impl Outlook {
    fn forecasts(&self, size: Size) -> impl Iterator<Item = &Forecast> {
        self.0.values().map(move |both| match size {
            Size::Raced => &*both.raced,
            Size::Full => &*both.full,
        })
    }

    pub fn reads(&self, task: &Task, size: Size) -> Reads {
        self.forecasts(size).fold(Reads::default(), |sum, forecast| sum.plus(&forecast.reads[task.statement], 1.0))
    }

    pub fn usage(&self, timing: &Timing, tasks: &[Task], size: Size) -> Usage {
        let mut usage = Usage { stored_bytes: self.forecasts(size).map(|it| it.bytes).sum(), ..Usage::default() };
        for task in tasks {
            let reads = self.reads(task, size);
            usage.seconds += task.weight * timing.seconds(task.shape, &reads);
            usage.scanned_bytes += task.weight * reads.bytes;
            usage.requests += task.weight * reads.requests;
        }
        usage
    }

    pub fn observation(&self, task: &Task, seconds: f64) -> Observation {
        Observation { shape: task.shape, reads: self.reads(task, Size::Raced), seconds }
    }
}

/// The factor by which the gain in time from one outlook to the other could be off at full size, either way.
///
/// It covers how much the gain varies when the observations are resampled and the guesses are doubted, the `misfit` of
/// the gain that was measured on the part, and a margin for what no rate describes at `scale` times its rows.
pub fn spread(
    sides: [&Outlook; 2],
    tasks: &[Task],
    guess: &Timing,
    observations: &[Observation],
    scale: f64,
    misfit: f64,
) -> f64 {
    let resampled = |seed: u128| {
        let mut random = Pcg64::new(seed, 0);
        let drawn = observations.iter().map(|_| observations[random.random_range(0..observations.len())]).collect_vec();
        let timing = guess.varied(|| DOUBT.powf(random.random_range(-1.0..1.0))).calibrated(&drawn);
        let [before, after] = sides.map(|side| side.usage(&timing, tasks, Size::Full).seconds);
        (before / after).ln()
    };
    let logarithms: Vec<f64> = (0..RESAMPLES).into_par_iter().map(resampled).collect();
    let error = Estimate::of_logarithms(logarithms).and_then(|estimate| estimate.error()).unwrap_or(0.0);
    let deviation = (error * (RESAMPLES as f64).sqrt()).hypot(misfit.ln());
    (2.0 * deviation).hypot(MARGIN_BY_SCALE * scale.ln()).exp()
}
