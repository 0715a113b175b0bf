//! Sizes, times and scales, as flags and workloads give them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

/// A smaller one is a number whose unit was forgotten.
pub(crate) const SMALLEST_SIZE: ByteSize = ByteSize::kb(1);

pub fn parse_size(text: &str) -> Result<ByteSize> {
    let size = text.parse().ok().context("give a size such as 500kB, 64MiB or 2GB")?;
    ensure!(size >= SMALLEST_SIZE, "that is only {size}: add a unit, as in 64MiB");
    Ok(size)
}

pub fn parse_time(text: &str) -> Result<Duration> {
    humantime::parse_duration(text).ok().context("give a time with its unit, such as 500ms, 30s, 5m, 2h or 90d")
}

pub fn parse_scale(text: &str) -> Result<f64> {
    text.parse().ok().filter(|scale: &f64| *scale > 0.0 && scale.is_finite()).context("give a number above 0")
}

/// Optional sizes, read as `64MiB` and stored as bytes, because `ByteSize` rounds what it writes.
pub(crate) mod size {
    use bytesize::ByteSize;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(size: &Option<ByteSize>, output: S) -> Result<S::Ok, S::Error> {
        size.map(|size| size.as_u64()).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ByteSize>, D::Error> {
        Option::deserialize(input)
    }
}

/// Times, read and stored as `1m 30s`.
pub(crate) mod time {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&humantime::format_duration(*time))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        super::parse_time(&String::deserialize(input)?).map_err(Error::custom)
    }
}
