//! The load generator: one loop that sends what is due, and sleeps until the next reply or arrival.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use layoutbench_protocol::Executed;
use layoutbench_results::Status;
use layoutbench_runner::Overlap;
use layoutbench_session::{Fault, Reply};
use layoutbench_spec::LoadStudy;

use super::arrivals::{Arrivals, duration};
use super::verdict::{Timing, judge};
use super::{Request, Verdict};

/// An engine and a clock. Tests simulate both.
pub trait Server {
    /// Seconds since the step started.
    fn now(&self) -> f64;
    fn submit(&mut self, query: usize) -> Result<u64>;
    fn cancel(&mut self, id: u64) -> Result<()>;
    fn receive(&mut self, wait: Duration) -> Result<Option<Reply>>;
}

pub struct Live<'a> {
    engine: Overlap<'a>,
    start: Instant,
}

impl<'a> Live<'a> {
    pub fn new(engine: Overlap<'a>) -> Self {
        Self { engine, start: Instant::now() }
    }
}

impl Server for Live<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn submit(&mut self, query: usize) -> Result<u64> {
        self.engine.submit(query)
    }

    fn cancel(&mut self, id: u64) -> Result<()> {
        self.engine.cancel(id)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Reply>> {
        self.engine.receive(wait)
    }
}

/// A request that has ended, and whose answer is not yet checked.
pub struct Done {
    pub query: usize,
    pub due: f64,
    pub sent: f64,
    pub ended: f64,
    pub outcome: Result<Executed, Fault>,
}

impl Done {
    pub fn as_request(&self, query: String, fault: Option<Fault>) -> Request {
        let Done { due, sent, ended, .. } = *self;
        let seconds = self.outcome.as_ref().ok().filter(|_| fault.is_none()).map(|executed| executed.seconds);
        let (status, message) = fault.map_or((Status::Ok, None), |fault| (fault.status, Some(fault.message)));
        Request { query, status, due, sent, ended, seconds, message }
    }
}

struct Flight {
    query: usize,
    due: f64,
    sent: f64,
}

impl Flight {
    fn timing(&self, now: f64) -> Timing {
        Timing { query: self.query, due: self.due, latency: now - self.due }
    }

    /// It is taken to last as long as its query last did, unless it is older already.
    fn expected(&self, now: f64, ended: &[Timing]) -> Timing {
        let last = ended.iter().rfind(|timing| timing.query == self.query).map_or(0.0, |timing| timing.latency);
        self.timing(now.max(self.due + last))
    }

    fn end(self, ended: f64, outcome: Result<Executed, Fault>) -> Done {
        Done { query: self.query, due: self.due, sent: self.sent, ended, outcome }
    }
}

/// Sends the `arrivals`, at most `connections` at once, and delivers each as it ends.
///
/// At the end of each length the step is extended if its verdict is open and it `may_go_on`. The queue is kept.
///
/// After a time-out nothing more is sent: the step has failed, and each further request could take as long.
pub fn drive(
    server: &mut impl Server,
    mut arrivals: Arrivals,
    settings: &LoadStudy,
    timeout: Duration,
    mut may_go_on: impl FnMut() -> bool,
    mut deliver: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    // By id, and so by the time at which they were due.
    let mut flights = BTreeMap::<u64, Flight>::new();
    let (connections, mut timings) = (settings.connections.get(), Vec::new());
    let (mut has_timed_out, mut has_failed, mut is_draining) = (false, false, false);
    loop {
        // The last answers can undo a verdict, so it is checked again when they are in.
        if arrivals.can_extend() && !has_failed && !has_timed_out && (!is_draining || flights.is_empty()) {
            let now = server.now();
            let so_far: Vec<_> =
                timings.iter().copied().chain(flights.values().map(|it| it.expected(now, &timings))).collect();
            let goes_on = judge(&so_far, arrivals.is_open_loop(), settings) == Verdict::Open && may_go_on();
            if goes_on {
                arrivals.extend();
            }
            if goes_on && is_draining {
                arrivals.postpone(server.now());
            }
            is_draining = !goes_on;
        }
        let now = server.now();
        let due = arrivals.next_due().filter(|_| flights.len() < connections && !has_timed_out);
        let deadline = flights.first_key_value().map(|(_, oldest)| oldest.due + timeout.as_secs_f64());
        if let Some(due) = due.filter(|&due| due <= now) {
            let query = arrivals.take();
            flights.insert(server.submit(query)?, Flight { query, due, sent: now });
        } else if deadline.is_some_and(|deadline| deadline <= now) {
            let (id, oldest) = flights.pop_first().expect("the deadline is a flight's");
            server.cancel(id)?;
            deliver(oldest.end(now, Err(Fault::timeout(timeout))))?;
            has_timed_out = true;
        } else if let Some(wake) = due.into_iter().chain(deadline).reduce(f64::min) {
            match server.receive(duration(wake - now)) {
                // A query that has timed out may still be answered.
                Ok(Some((id, outcome))) if let Some(flight) = flights.remove(&id) => {
                    let now = server.now();
                    arrivals.answered(now);
                    timings.push(flight.timing(now));
                    has_failed |= outcome.is_err();
                    deliver(flight.end(now, outcome))?;
                }
                Ok(_) => {}
                Err(error) => {
                    let fault: Fault = error.downcast()?;
                    // An engine that ends while idle fails the request that would have come next.
                    let now = server.now();
                    let next = flights.is_empty().then(|| Flight { query: arrivals.take(), due: now, sent: now });
                    return flights
                        .into_values()
                        .chain(next)
                        .try_for_each(|lost| deliver(lost.end(now, Err(fault.clone()))));
                }
            }
        } else {
            return Ok(());
        }
    }
}
