//! The time that an engine takes for what a statement reads: a sum of rates, calibrated against real runs.

use layoutbench_predict::Reads;
use layoutbench_spec::StorageProfile;

const RATES: usize = 12;
/// A guess counts for as much as this many executions that spent all their time on its term.
const TRUST: f64 = 0.5;
/// A shape's own terms can be far from the guess, as on an engine that takes a second to plan.
const TRUST_IN_SHAPES: f64 = 0.02;
const STEPS: usize = 300;

#[derive(Debug, Clone)]
pub struct Timing {
    /// Seconds for each of the [`amounts`].
    rates: [f64; RATES],
    /// For each shape: the seconds of a statement that reads nothing, and those for each row that passes its filters.
    shapes: Vec<[f64; 2]>,
}

/// One statement on one layout.
#[derive(Clone, Copy)]
pub struct Observation {
    pub shape: usize,
    pub reads: Reads,
    pub seconds: f64,
}

fn amounts(reads: &Reads) -> [f64; RATES] {
    [
        reads.scans,
        reads.listed_files,
        reads.planned_files,
        reads.files,
        reads.listed_row_groups,
        reads.row_groups,
        reads.parquet_values,
        reads.orc_values,
        reads.bytes,
        reads.fast_codec_bytes,
        reads.thorough_codec_bytes,
        reads.requests,
    ]
}

impl Timing {
    /// About what DataFusion takes on two cores.
    pub fn guess(shapes: usize, store: Option<&StorageProfile>) -> Self {
        let request = store.map_or(1e-6, |store| 1e-4 + store.latency.as_secs_f64() / 2.0);
        let byte = 2e-10 + store.and_then(|store| store.bandwidth).map_or(0.0, |rate| 0.5 / rate.as_u64() as f64);
        let rates = [5e-4, 2e-6, 1.5e-5, 1e-4, 2e-6, 6e-5, 1e-9, 4e-9, byte, 5e-10, 1.2e-9, request];
        Self { rates, shapes: vec![[1e-3, 5e-9]; shapes] }
    }

    /// Each term times a factor of its own.
    pub fn varied(&self, mut factor: impl FnMut() -> f64) -> Self {
        let shapes = self.shapes.iter().map(|terms| terms.map(|term| term * factor())).collect();
        Self { shapes, rates: self.rates.map(|rate| rate * factor()) }
    }

    pub fn seconds(&self, shape: usize, reads: &Reads) -> f64 {
        let [fixed, per_row] = self.shapes[shape];
        fixed + per_row * reads.matching_rows + self.reading_seconds(reads)
    }

    /// The part of the time that depends on the layout.
    pub fn reading_seconds(&self, reads: &Reads) -> f64 {
        amounts(reads).iter().zip(self.rates).map(|(amount, rate)| amount * rate).sum()
    }

    /// The terms that fit `observations` best by their relative error, and that stay near this guess where those tell
    /// little. Each step scales a term by the misfit of the executions in which it has a share, so none turns negative.
    pub fn calibrated(&self, observations: &[Observation]) -> Self {
        let mut fit = self.clone();
        for _ in 0..STEPS {
            let (mut rates, mut shapes) = ([Misfit::default(); RATES], vec![[Misfit::default(); 2]; self.shapes.len()]);
            for Observation { shape, reads, seconds } in observations {
                let predicted = fit.seconds(*shape, reads);
                let own = shapes[*shape].iter_mut().zip(fit.shapes[*shape]).zip([1.0, reads.matching_rows]);
                for ((misfit, term), amount) in rates.iter_mut().zip(fit.rates).zip(amounts(reads)).chain(own) {
                    let share = term * amount / predicted;
                    misfit.shares += share;
                    misfit.ratios += share * seconds / predicted;
                }
            }
            for ((rate, misfit), guess) in fit.rates.iter_mut().zip(rates).zip(self.rates) {
                *rate = misfit.corrected(*rate, guess, TRUST);
            }
            let terms = fit.shapes.iter_mut().flatten().zip(shapes.iter().flatten());
            for ((term, misfit), guess) in terms.zip(self.shapes.iter().flatten()) {
                *term = misfit.corrected(*term, *guess, TRUST_IN_SHAPES);
            }
        }
        fit
    }
}

/// Over all executions: a term's shares of the predicted time, and the same times the measured over the predicted time.
#[derive(Clone, Copy, Default)]
struct Misfit {
    shares: f64,
    ratios: f64,
}

impl Misfit {
    fn corrected(self, term: f64, guess: f64, trust: f64) -> f64 {
        (term * self.ratios + trust * guess) / (self.shares + trust)
    }
}
