//! Measuring what else the machine does while a local engine runs a query.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use layoutbench_results::Contention;
use layoutbench_storage::os;
use layoutbench_storage::os::load;

/// The kernel counts idle time in steps of 10 ms, so the machine's figures are means over about this long.
const HALF_LIFE_SECONDS: f64 = 0.25;
/// A reading this fresh also starts the next stretch. The errors of those steps then cancel.
const FRESH: Duration = Duration::from_millis(5);
/// An engine's threads also wait for each other. Its waiting is put down to other programs from the first of these
/// numbers of busy cores on, and wholly from the second.
const OTHER_CORES: [f64; 2] = [0.1, 0.3];
/// An engine that computes for less than this share of a query mostly waits for something other than a core.
const LEAST_WORK: f64 = 0.1;
const REFERENCE_INTERVAL: Duration = Duration::from_millis(250);
/// The reference job's table is larger than a core's own caches, as an engine's are.
const REFERENCE_SLOTS: usize = 1 << 19;
const REFERENCE_STEPS: usize = 300_000;

/// It lasts from sample to sample.
#[derive(Default)]
pub struct Monitor {
    last: Option<Reading>,
    /// Seconds that fade with time: those watched, and of them, what others used, what was stolen and what stalled.
    recent: [f64; 4],
    last_reference: Option<Instant>,
    reference_table: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    cores: load::CoreTimes,
    own_cpu_seconds: f64,
    memory_stall_seconds: f64,
}

impl Reading {
    fn now() -> Option<Self> {
        let (cores, own_cpu_seconds) = (load::core_times()?, cpu_seconds(&[std::process::id()]));
        Some(Self {
            at: Instant::now(),
            cores,
            own_cpu_seconds,
            memory_stall_seconds: load::memory_stall_seconds().unwrap_or(0.0),
        })
    }
}

/// The state before one query, or before a stretch of overlapping ones.
#[derive(Clone)]
pub struct Watch {
    machine: Reading,
    pids: Vec<u32>,
    cpu_seconds: f64,
    waiting_seconds: HashMap<u32, f64>,
    reference_seconds: Option<f64>,
    started: Instant,
}

impl Monitor {
    /// `None` without processes on this machine, or where the system does not tell.
    pub fn watch(&mut self, pids: Vec<u32>) -> Option<Watch> {
        pids.first()?;
        let machine = self.last.take().filter(|last| last.at.elapsed() < FRESH).or_else(Reading::now)?;
        let is_due = self.last_reference.is_none_or(|last| last.elapsed() >= REFERENCE_INTERVAL);
        let reference_seconds = is_due.then(|| self.run_reference());
        let (cpu_seconds, waiting_seconds) = (cpu_seconds(&pids), load::waiting_seconds(&pids));
        Some(Watch { machine, pids, cpu_seconds, waiting_seconds, reference_seconds, started: Instant::now() })
    }

    /// `latency` is the engine's own time for the query.
    pub fn finish(&mut self, watch: Watch, latency: f64) -> Option<Contention> {
        let elapsed = watch.started.elapsed().as_secs_f64();
        let worked = cpu_seconds(&watch.pids) - watch.cpu_seconds;
        let since_start = |(thread, now): (u32, f64)| now - watch.waiting_seconds.get(&thread).unwrap_or(&0.0);
        let waited: f64 = load::waiting_seconds(&watch.pids).into_iter().map(since_start).sum();
        let (before, after) = (watch.machine, *self.last.insert(Reading::now()?));

        let (stretch, cores) = ((after.at - before.at).as_secs_f64(), after.cores.cores as f64);
        let stolen = after.cores.stolen_seconds - before.cores.stolen_seconds;
        let busy = cores * stretch - (after.cores.idle_seconds - before.cores.idle_seconds) - stolen;
        let others = busy - worked - (after.own_cpu_seconds - before.own_cpu_seconds);
        let stalled = after.memory_stall_seconds - before.memory_stall_seconds;
        let kept = 0.5_f64.powf(stretch / HALF_LIFE_SECONDS);
        for (recent, new) in self.recent.iter_mut().zip([stretch, others, stolen, stalled]) {
            *recent = *recent * kept + new;
        }
        let [watched, others, stolen, stalled] = self.recent;
        let [others, stolen, stalled] = [others, stolen, stalled].map(|sum| sum / watched.max(HALF_LIFE_SECONDS));

        // An engine that claims far more time than has passed did not read it from this machine's clock.
        let is_bound_by_cores = worked >= LEAST_WORK * elapsed && latency <= 1.5 * elapsed;
        let by_others = ((others - OTHER_CORES[0]) / (OTHER_CORES[1] - OTHER_CORES[0])).clamp(0.0, 1.0);
        let lost = if is_bound_by_cores { by_others * waited / elapsed.max(worked + waited) } else { 0.0 };
        let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
        let share = |value: f64| rounded(value.clamp(0.0, 0.999));
        Some(Contention {
            lost: share(lost),
            demand: rounded((worked + waited).max(0.0) / elapsed / cores),
            other_cpu: share(others / cores),
            steal: share(stolen / cores),
            memory_pressure: share(stalled),
            reference_seconds: watch.reference_seconds,
        })
    }

    /// Counts pseudo-random keys in a table, as an aggregation does, and gives the CPU time of that.
    fn run_reference(&mut self) -> f64 {
        self.reference_table.resize(REFERENCE_SLOTS, 1);
        let (start, mut key) = (load::thread_cpu_seconds(), 1_u64);
        for _ in 0..REFERENCE_STEPS {
            key = key.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            self.reference_table[(key >> 40) as usize % REFERENCE_SLOTS] ^= key;
        }
        black_box(&self.reference_table);
        self.last_reference = Some(Instant::now());
        load::thread_cpu_seconds() - start
    }
}

fn cpu_seconds(pids: &[u32]) -> f64 {
    pids.iter().filter_map(|&pid| os::cpu_time(pid)).sum::<Duration>().as_secs_f64()
}
