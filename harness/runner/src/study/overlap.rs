//! Queries that overlap on one engine process. Their caller keeps the time and the record.

use std::time::Duration;

use anyhow::Result;
use layoutbench_results::Contention;
use layoutbench_session::{Reply, Session};
use layoutbench_storage::os;

use crate::contention::{Monitor, Watch};

/// A running engine that takes queries without waiting for earlier ones.
pub struct Overlap<'a> {
    pub(super) session: &'a mut Session,
    /// In the engine's dialect, by the queries' indices.
    pub(super) statements: Vec<String>,
}

impl Overlap<'_> {
    /// Submits the query with this index, and gives the request's id. Ids rise.
    pub fn submit(&mut self, query: usize) -> Result<u64> {
        self.session.submit(&self.statements[query])
    }

    pub fn cancel(&mut self, id: u64) -> Result<()> {
        self.session.cancel(id)
    }

    /// The next reply, or `None` after at most `wait`. A fault is the end of the engine.
    pub fn receive(&mut self, wait: Duration) -> Result<Option<Reply>> {
        self.session.receive(wait)
    }

    /// Starts to watch the engine's memory, and what else the machine does.
    pub fn usage(&self) -> Usage {
        let pids = self.session.local_processes();
        let has_peak = !pids.is_empty() && pids.iter().all(|&pid| os::reset_peak_memory(pid));
        Usage { watch: Monitor::default().watch(pids.clone()), pids: if has_peak { pids } else { Vec::new() } }
    }
}

/// What an engine and its machine have done since [`Overlap::usage`]. Nothing is known of a server.
pub struct Usage {
    watch: Option<Watch>,
    /// The processes whose peak memory was reset.
    pids: Vec<u32>,
}

impl Usage {
    /// The sum of the processes' peaks. An engine that measures its own queries resets them too, so ask often.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        self.pids.iter().filter_map(|&pid| os::peak_memory(pid)).reduce(u64::saturating_add)
    }

    /// The means over the whole time.
    pub fn contention(&self) -> Option<Contention> {
        Monitor::default().finish(self.watch.clone()?, 0.0)
    }
}
