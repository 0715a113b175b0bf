//! The cores and the memory that a local engine may use. Their own defaults range from 1 GiB to the whole machine.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use bytesize::{ByteSize, MIB};
use layoutbench_spec::Variant;
use layoutbench_storage::os;

/// Of the machine's memory, or of a cgroup's. The rest is for what engines do not count, so that they spill before the
/// kernel ends them.
pub const ENGINE_MEMORY_SHARE: f64 = 0.75;
/// Machines of one kind report sizes that differ by less, and should give their engines the same settings.
const MEMORY_STEP: u64 = 256 * MIB;

static MACHINE_MEMORY: LazyLock<Option<u64>> = LazyLock::new(|| {
    let bytes = os::total_memory().into_iter().chain(os::cgroup::own_limit()).min()?;
    Some(bytes / MEMORY_STEP * MEMORY_STEP).filter(|&bytes| bytes > 0)
});

/// What an engine was told that it may use. `None` where it has no such switch, or where other settings decide.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Share {
    pub cores: Option<usize>,
    pub memory_bytes: Option<u64>,
}

/// What an engine is told that it may use, where its machine or its cgroup has `whole_bytes`.
pub fn engine_memory(whole_bytes: u64) -> ByteSize {
    ByteSize((whole_bytes as f64 * ENGINE_MEMORY_SHARE) as u64)
}

/// The switches `threads` and `memory` of a local engine whose `variant` sets neither.
pub(crate) fn defaults(variant: &Variant) -> Variant {
    let whole = variant.total_memory.map(|size| size.as_u64()).or(*MACHINE_MEMORY);
    Variant {
        threads: std::thread::available_parallelism().ok(),
        memory: whole.map(engine_memory),
        ..Variant::default()
    }
}

impl Share {
    /// `is_in_effect` tells whether the engine has the settings that the one switch of a variant stands for.
    pub(crate) fn new(variant: &Variant, defaults: &Variant, is_in_effect: impl Fn(&Variant) -> bool) -> Self {
        let (threads, memory) = (variant.threads.or(defaults.threads), variant.memory.or(defaults.memory));
        let mut share = Self::default();
        if is_in_effect(&Variant { threads, ..Variant::default() }) {
            share.cores = threads.map(NonZeroUsize::get);
        }
        if is_in_effect(&Variant { memory, ..Variant::default() }) {
            share.memory_bytes = memory.map(|size| size.as_u64());
        }
        share
    }
}
