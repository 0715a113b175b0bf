//! The generator and its figures against queueing theory, on a simulated clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_protocol::{Executed, Rows};
use layoutbench_session::{Fault, Reply};
use layoutbench_spec::LoadStudy;

use super::arrivals::Arrivals;
use super::driver::{Server, drive};
use super::{Figures, Limit, Load, Request, Step, search};

const SERVICE: Duration = Duration::from_millis(10);

/// Workers that take queries in their order, each for [`SERVICE`].
#[derive(Default)]
struct Simulated {
    now: Duration,
    free_at: Vec<Duration>,
    replies: BinaryHeap<Reverse<(Duration, u64)>>,
    submitted: u64,
    /// The request that takes a second longer.
    stall_at: u64,
    dies_at: u64,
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
        let free_at = self.free_at.iter_mut().min().unwrap();
        *free_at = self.now.max(*free_at) + SERVICE + Duration::from_secs((self.submitted == self.stall_at).into());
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

fn step(load: Load, confirms: bool) -> Step {
    Step { confirms, ..Step::new(1, Default::default(), load, super::FOLDER) }
}

fn take(server: Simulated, load: Load, settings: &LoadStudy, timeout: Duration) -> Figures {
    take_step(server, &step(load, false), settings, (timeout, 1))
}

fn take_step(mut server: Simulated, step: &Step, settings: &LoadStudy, (timeout, seed): (Duration, u64)) -> Figures {
    let mut requests = Vec::new();
    let arrivals = Arrivals::new(step, settings, vec![(0, 1.0)], seed);
    drive(&mut server, arrivals, settings.connections.get(), timeout, |done| {
        requests.push(done.as_request("q".into(), done.outcome.as_ref().err().cloned()));
        Ok(())
    })
    .unwrap();
    Figures::new(step, &requests, settings)
}

/// The most users and the highest rate that the search finds, or 0.
fn limits(servers: usize, settings: &LoadStudy, seed: u64) -> [f64; 2] {
    let mut steps = Vec::new();
    search::sweep(settings, |load, confirms| {
        steps.push(take_step(workers(servers), &step(load, confirms), settings, (PATIENT, seed)));
        Ok(steps[steps.len() - 1].clone())
    })
    .unwrap();
    [true, false]
        .map(|closed| Limit::new(&steps.iter().collect_vec(), closed).met.map_or(0.0, |met| met.step.load.size()))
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
    let one_connection = LoadStudy { connections: 1.try_into().unwrap(), ..lasting(10) };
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
fn a_short_step_near_the_target_is_tentative() {
    let is_tentative = |users, seconds| {
        let settings = LoadStudy { target: SERVICE * 5, ..lasting(seconds) };
        Limit::new(&[&take(workers(1), Load::Users(users), &settings, PATIENT)], true).is_tentative(&settings)
    };
    assert_eq!([is_tentative(4, 1), is_tentative(4, 10), is_tentative(2, 1)], [true, false, false]);
}

#[test]
fn short_steps_do_not_flatter_an_engine() {
    // In an M/D/1 queue, p95 reaches ten service times at 85% of the capacity.
    let settings = LoadStudy { target: SERVICE * 10, duration: SERVICE * 50, ..LoadStudy::default() };
    let rates = (0..20).map(|seed| limits(1, &settings, seed)[1]).sorted_by(f64::total_cmp).collect_vec();
    assert!(rates[0] > 60.0 && (77.0..=88.0).contains(&rates[10]) && rates[19] < 94.0, "{rates:?}");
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
    assert!(
        Figures::new(&step(Load::Rate(1.0), false), &(0..60).map(request).collect_vec(), &lasting(60)).meets_target
    );
}

#[test]
fn queries_come_in_the_proportions_of_their_weights() {
    let mut arrivals = Arrivals::new(&step(Load::Rate(10.0), false), &lasting(10), vec![(0, 3.0), (5, 1.0)], 1);
    let counts = std::iter::from_fn(|| arrivals.next_due().map(|_| arrivals.take())).counts();
    assert_eq!((counts[&0], counts[&5]), (75, 25));
}
