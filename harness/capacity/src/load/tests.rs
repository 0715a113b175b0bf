//! The generator and its figures against queueing theory, on a simulated clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_protocol::{Executed, Rows};
use layoutbench_session::{Fault, Reply};
use layoutbench_spec::LoadStudy;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_pcg::Pcg64;

use super::arrivals::Arrivals;
use super::driver::{Server, drive};
use super::{FOLDER, Figures, Limit, Load, Request, Step, Verdict, search};

const SERVICE: Duration = Duration::from_millis(10);

/// Workers that take queries in their order, each for [`SERVICE`] unless there is a `script`.
#[derive(Default)]
struct Simulated {
    now: Duration,
    free_at: Vec<Duration>,
    replies: BinaryHeap<Reverse<(Duration, u64)>>,
    submitted: u64,
    /// The request that takes a second longer.
    stall_at: u64,
    dies_at: u64,
    script: Option<(Script, Pcg64)>,
    is_slow: bool,
}

/// Gives the next query's time in units of [`SERVICE`], and may remember whether the engine is in a slow spell.
type Script = fn(&mut Pcg64, &mut bool) -> f64;

fn scripted(count: usize, script: Script, seed: u64) -> Simulated {
    Simulated { script: Some((script, Pcg64::seed_from_u64(seed))), ..workers(count) }
}

fn workers(count: usize) -> Simulated {
    Simulated { free_at: vec![Duration::ZERO; count], ..Simulated::default() }
}

impl Server for Simulated {
    fn now(&self) -> f64 {
        self.now.as_secs_f64()
    }

    fn submit(&mut self, _: usize) -> Result<u64> {
        self.submitted += 1;
        let units = self.script.as_mut().map_or(1.0, |(script, random)| script(random, &mut self.is_slow));
        let free_at = self.free_at.iter_mut().min().unwrap();
        *free_at = self.now.max(*free_at)
            + SERVICE.mul_f64(units)
            + Duration::from_secs((self.submitted == self.stall_at).into());
        self.replies.push(Reverse((*free_at, self.submitted)));
        Ok(self.submitted)
    }

    fn cancel(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> anyhow::Result<Option<Reply>> {
        self.now += wait.max(Duration::from_nanos(1));
        let Some(&Reverse((at, id))) = self.replies.peek().filter(|next| next.0.0 <= self.now) else {
            return Ok(None);
        };
        self.replies.pop();
        self.now = at;
        let executed = Executed {
            seconds: SERVICE.as_secs_f64(),
            planning_seconds: None,
            files_read: None,
            bytes_read: None,
            cpu_seconds: None,
            peak_memory_bytes: None,
            result: Rows::Arrow(String::new()),
        };
        if id == self.dies_at { Err(Fault::error("gone").into()) } else { Ok(Some((id, Ok(executed)))) }
    }
}

fn lasting(seconds: u64) -> LoadStudy {
    LoadStudy { duration: Duration::from_secs(seconds), ..LoadStudy::default() }
}

fn step(load: Load) -> Step {
    Step::new(1, Default::default(), load, FOLDER)
}

fn take(server: Simulated, load: Load, settings: &LoadStudy, timeout: Duration) -> Figures {
    take_seeded(server, load, settings, (timeout, 1))
}

fn take_seeded(mut server: Simulated, load: Load, settings: &LoadStudy, (timeout, seed): (Duration, u64)) -> Figures {
    let mut requests = Vec::new();
    let arrivals = Arrivals::new(load, settings, vec![(0, 1.0)], seed);
    let deliver = |done: super::driver::Done| {
        requests.push(done.as_request("q".into(), done.outcome.as_ref().err().cloned()));
        Ok(())
    };
    drive(&mut server, arrivals, settings, timeout, || true, deliver).unwrap();
    Figures::new(&step(load), &requests, settings)
}

/// The steps of a whole study. Each gets a `server` for a seed of its own.
fn study(server: impl Fn(u64) -> Simulated, settings: &LoadStudy, seed: u64) -> Vec<Figures> {
    let (mut steps, mut done) = (Vec::new(), 0.0);
    search::sweep(settings, |load, span| {
        assert!(done <= span.start && span.start < span.end && span.end <= 1.0, "{span:?} after {done}");
        done = span.end;
        steps.push(take_seeded(server(100 * seed + steps.len() as u64), load, settings, (PATIENT, seed)));
        Ok(steps[steps.len() - 1].clone())
    })
    .unwrap();
    steps
}

/// The most users and the highest rate that are said to meet the target, or 0.
fn claims(steps: &[Figures]) -> [f64; 2] {
    [true, false]
        .map(|closed| Limit::new(&steps.iter().collect_vec(), closed).met.map_or(0.0, |met| met.step.load.size()))
}

fn limits(servers: usize, settings: &LoadStudy, seed: u64) -> [f64; 2] {
    claims(&study(|_| workers(servers), settings, seed))
}

const STUDIES: u64 = 100;

/// Asserts that at most one study in twenty claims as many users, or as high a rate, as truly miss the target.
#[track_caller]
fn assert_rarely_claims(too_much: [f64; 2], server: impl Fn(u64) -> Simulated, settings: &LoadStudy) {
    let claims = (0..STUDIES).map(|seed| claims(&study(&server, settings, seed)));
    let wrong = claims.filter(|[users, rate]| *users >= too_much[0] || *rate >= too_much[1]).count() as u64;
    println!("{wrong} of {STUDIES} studies claim {too_much:?}");
    assert!(20 * wrong <= STUDIES, "{wrong} of {STUDIES}");
}

const ANY_LOAD: [f64; 2] = [f64::MIN_POSITIVE; 2];

/// The shortest steps, and a target that a p95 of so many times [`SERVICE`] misses by a fifth.
fn missed_by_a_fifth(p95: f64) -> LoadStudy {
    LoadStudy { target: SERVICE.mul_f64(p95 / 1.2), duration: SERVICE * 50, ..LoadStudy::default() }
}

const PATIENT: Duration = Duration::from_secs(300);

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 0.05, "{found} is not near {expected}");
}

#[test]
fn a_closed_loop_obeys_littles_law() {
    let figures = take(workers(2), Load::Users(8), &lasting(10), PATIENT);
    assert_near(figures.throughput, 200.0);
    assert_near(figures.percentile(99.0).unwrap(), 0.04);
    assert!(!figures.took_turns() && take(workers(1), Load::Users(2), &lasting(1), PATIENT).took_turns());

    let thinking = LoadStudy { think: Duration::from_millis(90), ..lasting(100) };
    assert_near(take(workers(5), Load::Users(5), &thinking, PATIENT).throughput, 50.0);
}

#[test]
fn an_open_loop_has_the_tail_of_an_md1_queue() {
    // Erlang's formula for half the capacity gives a wait of 3.34 service times at p99.
    let figures = take(workers(1), Load::Rate(50.0), &lasting(1000), PATIENT);
    assert_near(figures.throughput, 50.0);
    assert_near(figures.percentile(99.0).unwrap(), 0.0434);
    assert!(figures.meets_target);
}

#[test]
fn a_stall_counts_for_every_request_that_it_held_back() {
    let one_connection = LoadStudy { connections: 1.try_into().unwrap(), target: PATIENT, ..lasting(10) };
    let figures = take(Simulated { stall_at: 100, ..workers(1) }, Load::Rate(50.0), &one_connection, PATIENT);
    assert!(figures.percentile(99.0).unwrap() > 0.85 && figures.percentile(90.0).unwrap() > 0.3, "{figures:?}");
}

#[test]
fn overload_fails_even_before_the_latency_does() {
    let figures = take(workers(1), Load::Rate(112.0), &lasting(10), PATIENT);
    assert!(figures.latency.unwrap() < 2.0 && figures.falls_behind && !figures.meets_target, "{figures:?}");
}

#[test]
fn a_step_with_a_time_out_or_a_crash_has_no_latency() {
    let stalled = take(Simulated { stall_at: 20, ..workers(1) }, Load::Users(2), &lasting(9), SERVICE * 50);
    let crashed = take(Simulated { dies_at: 20, ..workers(1) }, Load::Users(2), &lasting(9), PATIENT);
    for figures in [stalled, crashed] {
        assert_eq!((figures.requests, figures.failed, figures.latency, figures.meets_target), (21, 2, None, false));
    }
}

#[test]
fn the_search_ends_below_the_engines_capacity() {
    let settings = LoadStudy { target: Duration::from_millis(101), ..lasting(5) };
    let [users, rate] = limits(4, &settings, 1);
    assert!(users == 40.0 && (340.0..=400.0).contains(&rate), "{users}, {rate}");
    let [users, rate] = limits(4, &LoadStudy { users: Some(vec![1.try_into().unwrap()]), ..settings.clone() }, 1);
    assert!(users == 1.0 && (340.0..=401.0).contains(&rate), "{users}, {rate}");
    assert_eq!(limits(4, &LoadStudy { target: SERVICE / 2, ..settings }, 1), [0.0, 0.0]);
}

#[test]
fn rare_slow_requests_do_not_pass_on_luck() {
    // Barely more than the allowed 5% are slow. Users who think make the search try several loads.
    let script: Script = |random, _| if random.random_bool(0.052) { 12.0 } else { 3.0 };
    let settings = LoadStudy { think: SERVICE * 10, ..missed_by_a_fifth(12.0) };
    assert_rarely_claims(ANY_LOAD, |seed| scripted(64, script, seed), &settings);
}

#[test]
fn slow_spells_do_not_pass_on_luck() {
    // 8% of the requests are slow, in spells of three on average.
    let script: Script = |random, is_slow| {
        *is_slow = random.random_bool(if *is_slow { 0.667 } else { 0.029 });
        if *is_slow { 12.0 } else { 3.0 }
    };
    assert_rarely_claims(ANY_LOAD, |seed| scripted(1, script, seed), &missed_by_a_fifth(12.0));
}

#[test]
fn a_shared_queue_does_not_pass_on_luck() {
    // One worker with exponential times. An open loop's p95 is ln 20 / (100 - rate) seconds, and that of n users is the
    // 95th percentile of a gamma distribution of shape n.
    let server = |seed| scripted(1, |random, _| random.sample(Exp1), seed);
    assert_rarely_claims([5.0, 67.3], server, &missed_by_a_fifth(9.154));
    assert_rarely_claims([22.0, 90.1], server, &missed_by_a_fifth(30.24));
    let one_rate = LoadStudy { users: Some(Vec::new()), rates: Some(vec![90.1]), ..missed_by_a_fifth(30.24) };
    assert_rarely_claims(ANY_LOAD, server, &one_rate);
}

#[test]
fn a_step_goes_on_until_it_decides_or_reaches_its_cap() {
    let settings = missed_by_a_fifth(12.0);
    let outcome = |script: Script| {
        let figures = take(scripted(1, script, 1), Load::Users(1), &settings, PATIENT);
        (figures.verdict, figures.requests)
    };
    assert_eq!(outcome(|_, _| 20.0), (Verdict::Missed, 59));
    assert_eq!(outcome(|_, _| 3.0), (Verdict::Met, 132));
    assert_eq!(outcome(|random, _| if random.random_bool(0.05) { 12.0 } else { 3.0 }), (Verdict::Open, 1056));
}

#[test]
fn a_default_study_takes_minutes() {
    // Two workers that complete 200, 40 and 10 queries a second.
    let engines: [(Script, f64); 3] = [
        (|random, _| random.random_range(0.5..1.5), 300.0),
        (|random, _| random.random_range(2.5..7.5), 300.0),
        (|random, _| random.random_range(10.0..30.0), 600.0),
    ];
    for (script, most_seconds) in engines {
        let steps = study(|seed| scripted(2, script, seed), &LoadStudy::default(), 1);
        let seconds: f64 = steps.iter().map(|figures| figures.requests as f64 / figures.throughput).sum();
        println!("{} steps in {seconds:.0} s claim {:?}", steps.len(), claims(&steps));
        assert!(seconds < most_seconds, "{seconds}");
    }
}

#[test]
fn a_step_of_an_older_study_is_read() {
    let json = r#"{"number": 1, "layout": "a", "engine": "b", "variant": "c", "load": {"users": 2}, "confirms": false,
        "started": "2026-01-01T00:00:00Z"}"#;
    let step: Step = serde_json::from_str(json).unwrap();
    assert!(step.folder == FOLDER && step.peak_memory_bytes.is_none() && !step.is_disturbed());
}

#[test]
fn short_steps_do_not_flatter_an_engine() {
    // In an M/D/1 queue, p95 reaches ten service times at 85% of the capacity.
    let settings = LoadStudy { target: SERVICE * 10, duration: SERVICE * 50, ..LoadStudy::default() };
    let rates = (0..20).map(|seed| limits(1, &settings, seed)[1]).sorted_by(f64::total_cmp).collect_vec();
    assert!(rates[0] > 55.0 && (68.0..=85.0).contains(&rates[10]) && rates[19] < 94.0, "{rates:?}");
}

#[test]
fn slow_queries_in_the_later_half_are_no_queue() {
    let request = |second: u8| {
        let (query, due, seconds) =
            if second < 30 { ("fast", second.into(), 0.02) } else { ("slow", second.into(), 1.9) };
        Request {
            query: query.into(),
            status: Default::default(),
            due,
            sent: due,
            ended: due + seconds,
            seconds: Some(seconds),
            message: None,
        }
    };
    assert!(!Figures::new(&step(Load::Rate(1.0)), &(0..60).map(request).collect_vec(), &lasting(60)).falls_behind);
}

#[test]
fn queries_come_in_the_proportions_of_their_weights() {
    let mut arrivals = Arrivals::new(Load::Rate(10.0), &lasting(10), vec![(0, 3.0), (5, 1.0)], 1);
    let counts = std::iter::from_fn(|| arrivals.next_due().map(|_| arrivals.take())).counts();
    assert_eq!((counts[&0], counts[&5]), (75, 25));
}
