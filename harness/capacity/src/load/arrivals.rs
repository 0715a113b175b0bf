//! When each request is due, and which query it is. Times are seconds from the step's start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use layoutbench_results::samples_for;
use layoutbench_spec::LoadStudy;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_pcg::Pcg64;

use super::Load;
use super::verdict::requests_for_proof;

/// With fewer turns for each user, starting and draining would outweigh the steady state.
const LEAST_TURNS: usize = 5;
/// An undecided step ends at the greater of these: so many times its first length, and so many times the fewest
/// requests that could prove the target.
const CAP_IN_LENGTHS: usize = 4;
const CAP_IN_PROOFS: usize = 8;

#[derive(Clone)]
pub struct Arrivals {
    due: BinaryHeap<Reverse<Duration>>,
    /// The rate of an open loop.
    rate: Option<f64>,
    /// The mean pause of a closed loop's users.
    think: Option<Duration>,
    /// A closed loop goes on until it has lasted this long and issued `least` requests.
    duration: Duration,
    least: usize,
    issued: usize,
    /// The fewest requests that could prove the target.
    proof: usize,
    /// The most requests, which is known once the first length is over.
    cap: Option<usize>,
    /// The time up to which an open loop's arrivals are drawn.
    drawn_until: f64,
    /// Queries by their indices, with their weights.
    weights: Vec<(usize, f64)>,
    deck: Vec<usize>,
    random: Pcg64,
}

impl Arrivals {
    /// The first length of a step, which its percentile needs. The same `seed` gives every configuration the same
    /// requests.
    pub fn new(load: Load, settings: &LoadStudy, weights: Vec<(usize, f64)>, seed: u64) -> Self {
        let (rate, think) = match load {
            Load::Users(_) => (None, Some(settings.think)),
            Load::Rate(rate) => (Some(rate), None),
        };
        let mut arrivals = Self {
            due: BinaryHeap::new(),
            rate,
            think,
            duration: settings.duration,
            least: least_requests(load, settings).max(weights.len()),
            issued: 0,
            proof: requests_for_proof(settings.percentile),
            cap: None,
            drawn_until: 0.0,
            weights,
            deck: Vec::new(),
            // Or one lucky draw, stretched, would decide all rates.
            random: Pcg64::seed_from_u64(seed ^ load.size().to_bits()),
        };
        match load {
            Load::Users(users) => (0..users).for_each(|_| arrivals.answered(0.0)),
            Load::Rate(_) => arrivals.draw(),
        }
        arrivals
    }

    /// This many requests of the same mix, all at once.
    pub fn burst(&self, requests: usize) -> Self {
        Self { due: vec![Reverse(Duration::ZERO); requests].into(), think: None, cap: Some(0), ..self.clone() }
    }

    pub fn least(&self) -> usize {
        self.least
    }

    pub fn is_open_loop(&self) -> bool {
        self.rate.is_some()
    }

    pub fn next_due(&self) -> Option<f64> {
        let Reverse(due) = self.due.peek()?;
        (self.issued < self.least || *due < self.duration).then_some(due.as_secs_f64())
    }

    /// Whether the present length is over, and the cap allows a longer one.
    pub fn can_extend(&self) -> bool {
        // A closed loop without a request that is due only waits for its answers.
        let is_over = self.next_due().is_none() && (self.is_open_loop() || !self.due.is_empty());
        is_over && self.cap.is_none_or(|cap| self.issued < cap)
    }

    /// Goes on to the fewest requests for a proof, or else to twice as many as so far.
    pub fn extend(&mut self) {
        let cap = *self.cap.get_or_insert((CAP_IN_LENGTHS * self.issued).max(CAP_IN_PROOFS * self.proof));
        self.least = if self.issued < self.proof { self.proof } else { (2 * self.issued).min(cap) };
        self.draw();
    }

    /// After a pause, puts the requests off so that none is overdue at `now`.
    pub fn postpone(&mut self, now: f64) {
        let Some(&Reverse(first)) = self.due.peek() else { return };
        let delay = duration(now).saturating_sub(first);
        self.due = self.due.iter().map(|Reverse(due)| Reverse(due.saturating_add(delay))).collect();
        self.drawn_until += delay.as_secs_f64();
    }

    /// A Poisson process with a known count is that many uniform times, so the rate is exactly the set one.
    fn draw(&mut self) {
        let Some(rate) = self.rate else { return };
        let count = self.least - self.issued;
        let (start, span) = (self.drawn_until, count as f64 / rate);
        self.due = (0..count).map(|_| Reverse(duration(start + self.random.random::<f64>() * span))).collect();
        self.drawn_until += span;
    }

    /// The query of the next request.
    pub fn take(&mut self) -> usize {
        self.due.pop();
        self.issued += 1;
        if self.deck.is_empty() {
            self.shuffle();
        }
        self.deck.pop().expect("a deck has cards")
    }

    /// In a closed loop, a user who has been answered at `now` thinks and asks again.
    pub fn answered(&mut self, now: f64) {
        if let Some(think) = self.think {
            let pause = think.as_secs_f64() * self.random.sample::<f64, _>(Exp1);
            self.due.push(Reverse(duration(now + pause)));
        }
    }

    /// Queries are dealt in their proportions, since independent draws would give each short step another mix.
    fn shuffle(&mut self) {
        let cards_per_weight = self.least as f64 / self.weights.iter().map(|(_, weight)| weight).sum::<f64>();
        // The random start rounds each share up as often as down, so that a rare query has its turn too.
        let mut cards = self.random.random::<f64>();
        for &(query, weight) in &self.weights {
            cards += weight * cards_per_weight;
            self.deck.resize(cards as usize, query);
        }
        self.deck.shuffle(&mut self.random);
    }
}

/// The fewest requests of a step's first length.
pub fn least_requests(load: Load, settings: &LoadStudy) -> usize {
    let for_load = match load {
        Load::Users(users) => users * LEAST_TURNS,
        Load::Rate(rate) => (rate * settings.duration.as_secs_f64()).round() as usize,
    };
    for_load.max(samples_for(settings.percentile))
}

/// What is negative is no time, and what is too long is forever.
pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
