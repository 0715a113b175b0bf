//! When a consumer of a streaming job ends its files.

use std::num::NonZeroU64;

use crate::Ingest;

/// Decides where one consumer's flushes end, with a broker and without.
#[derive(Debug, Clone)]
pub struct Flusher {
    /// In microseconds, as are all times.
    interval: i64,
    /// Rows and bytes.
    limits: (u64, u64),
    held: (u64, u64),
    /// The latest interval since 1970 that a record arrived in.
    window: i64,
    /// The records whose time lay more than an interval behind that.
    pub stragglers: u64,
}

impl Ingest {
    pub fn flusher(&self) -> Flusher {
        let limits = (self.flush_rows.map_or(u64::MAX, NonZeroU64::get), self.flush_size.as_u64());
        Flusher { interval: self.flush.as_micros() as i64, limits, held: (0, 0), window: i64::MIN, stragglers: 0 }
    }
}

impl Flusher {
    /// Counts a record, and tells whether those before it are flushed first. One without a time joins the others.
    pub fn flushes_before(&mut self, time: Option<i64>, bytes: u64) -> bool {
        let window = time.map_or(self.window, |time| time.div_euclid(self.interval));
        let is_full = self.held.0 >= self.limits.0 || self.held.1 >= self.limits.1;
        let is_due = self.held.0 > 0 && (window > self.window || is_full);
        self.stragglers += u64::from(window.saturating_add(1) < self.window);
        self.window = self.window.max(window);
        self.held = if is_due { (1, bytes) } else { (self.held.0 + 1, self.held.1 + bytes) };
        is_due
    }

    /// Begins anew after a flush that had another cause.
    pub fn restart(&mut self) {
        (self.held, self.window) = ((0, 0), i64::MIN);
    }

    /// Whether times with this many stragglers can be those of arrival. If not, flushes by time are far too few.
    pub fn is_in_order(stragglers: u64, records: u64) -> bool {
        stragglers <= records / 10
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flushes_end_at_multiples_of_the_interval_and_at_the_row_limit() {
        let mut flusher = "flush=1s,flush_rows=3".parse::<Ingest>().unwrap().flusher();
        let tenths = [Some(9), Some(10), Some(3), None, Some(19), Some(19), Some(50)];
        let flushes = tenths.map(|time| flusher.flushes_before(time.map(|tenths| tenths * 100_000), 1));
        assert_eq!(flushes, [false, true, false, false, true, false, true]);
        assert_eq!((flusher.flushes_before(Some(0), 1), flusher.stragglers), (false, 1));
    }
}
