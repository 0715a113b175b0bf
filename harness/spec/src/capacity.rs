//! The `capacity` key of a workload: a plan, and the studies of load, memory and scale.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize};

const MOST_USERS: usize = 100_000;
const MOST_REQUESTS: f64 = 1e7;
const LONGEST_STEP: Duration = Duration::from_secs(24 * 3600);

/// A study that is left out is not run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    /// How many machines a load needs at a larger scale. It implies the scale study.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanStudy>,
    /// How many users, and how many requests a second, an engine serves within a target latency.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadStudy>,
    /// How latency changes as memory shrinks.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryStudy>,
    /// How latency changes with more data, threads and files.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub scale: Option<ScaleStudy>,
}

/// A key with nothing after it asks for the study with its defaults.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<Option<T>, D::Error> {
    Ok(Some(Option::deserialize(input)?.unwrap_or_default()))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PlanStudy {
    /// The scale to plan for.
    pub scale: f64,
    /// How many users to serve. Give this or `rate`.
    pub users: Option<NonZeroUsize>,
    /// A user's mean pause between an answer and the next query.
    #[serde(default, with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub think: Duration,
    /// How many requests arrive each second. Give this or `users`.
    pub rate: Option<f64>,
    /// The latency that `percentile` of the requests must not exceed.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub target: Duration,
    /// The percentile of latency that is held against `target`.
    #[serde(default = "usual_percentile")]
    #[cfg_attr(feature = "schema", schemars(range(min = 50, max = 99.99)))]
    pub percentile: f64,
    /// Dollars a month for one machine like this one.
    pub price: Option<f64>,
    /// Dollars a month for one GB of storage.
    pub storage_price: Option<f64>,
    /// The least time of each load step that the plan takes.
    #[serde(default = "usual_plan_step", with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub duration: Duration,
}

fn usual_percentile() -> f64 {
    95.0
}

fn usual_plan_step() -> Duration {
    Duration::from_secs(5)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LoadStudy {
    /// The latency that `percentile` of the requests must not exceed.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub target: Duration,
    /// The percentile of latency that is held against `target`.
    #[cfg_attr(feature = "schema", schemars(range(min = 50, max = 99.99)))]
    pub percentile: f64,
    /// The closed loops. By default, the users double until they miss the target.
    pub users: Option<Vec<NonZeroUsize>>,
    /// A user's mean pause between an answer and the next query.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub think: Duration,
    /// The open loops, in requests a second. By default, the highest rate that meets the target is searched for.
    pub rates: Option<Vec<f64>>,
    /// The least time of each step.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub duration: Duration,
    /// The most queries that the engine has at once. The others wait, and their waiting counts.
    pub connections: NonZeroUsize,
}

impl Default for LoadStudy {
    fn default() -> Self {
        Self {
            target: Duration::from_secs(2),
            percentile: usual_percentile(),
            users: None,
            think: Duration::ZERO,
            rates: None,
            duration: Duration::from_secs(10),
            connections: const { NonZeroUsize::new(256).unwrap() },
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct MemoryStudy {
    /// Sizes such as `2GB`, or shares of the data's size such as `25%`.
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::memory_limits"))]
    pub limits: Vec<MemoryLimit>,
    /// Cold samples of each query at each limit.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1000)))]
    pub runs: u32,
    /// Whether to use a cgroup where one is available.
    pub cgroup: bool,
}

impl Default for MemoryStudy {
    fn default() -> Self {
        Self { limits: [200.0, 100.0, 50.0, 25.0, 12.5].map(MemoryLimit::Percent).into(), runs: 3, cgroup: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum MemoryLimit {
    /// Of the data's size.
    Percent(f64),
    Bytes(u64),
}

impl MemoryLimit {
    pub fn bytes(self, data_bytes: u64) -> u64 {
        match self {
            Self::Percent(percent) => (data_bytes as f64 * percent / 100.0) as u64,
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl TryFrom<String> for MemoryLimit {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let limit = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|n: &f64| *n > 0.0 && n.is_finite()).map(Self::Percent),
            None => {
                text.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::kb(1)).map(|size| Self::Bytes(size.0))
            }
        };
        limit
            .ok_or_else(|| anyhow::anyhow!("`{text}` is no limit: give a share of the data, as 25%, or a size, as 2GB"))
    }
}

impl From<MemoryLimit> for String {
    fn from(limit: MemoryLimit) -> Self {
        match limit {
            MemoryLimit::Percent(percent) => format!("{percent}%"),
            MemoryLimit::Bytes(bytes) => format!("{bytes} B"),
        }
    }
}

/// What is left out follows from the workload's scale, or from the machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ScaleStudy {
    /// The scales to measure.
    pub scales: Option<Vec<f64>>,
    /// The scale to predict for.
    pub predict: Option<f64>,
    /// The numbers of threads to measure.
    pub threads: Option<Vec<NonZeroUsize>>,
    /// How many files each large table is cut into.
    pub files: Option<Vec<NonZeroUsize>>,
}

fn all_positive<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> bool {
    numbers.into_iter().all(|number| *number > 0.0 && number.is_finite())
}

impl PlanStudy {
    /// The settings of its load steps.
    pub fn load(&self) -> LoadStudy {
        let Self { target, percentile, think, duration, .. } = *self;
        LoadStudy { target, percentile, think, duration, ..LoadStudy::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(all_positive([&self.scale]), "`scale` must be a number above 0");
        ensure!(
            self.users.is_some() != self.rate.is_some(),
            "give either `users` with their `think` time, or a `rate` of queries a second"
        );
        ensure!(all_positive(&self.rate), "`rate` must be a number above 0");
        ensure!(self.rate.is_none() || self.think.is_zero(), "`think` is a pause of `users`: with `rate`, remove it");
        ensure!(
            all_positive(self.price.iter().chain(&self.storage_price)),
            "`price` and `storage_price` must be dollars a month, above 0"
        );
        self.load().check()
    }
}

impl LoadStudy {
    pub(crate) fn check(&self) -> Result<()> {
        let (users, rates) = (self.users.as_deref(), self.rates.as_deref().unwrap_or_default());
        ensure!(!self.target.is_zero(), "`target` must be above 0, such as `target: 2s`");
        ensure!((50.0..=99.99).contains(&self.percentile), "`percentile` must be from 50 to 99.99");
        ensure!(!self.duration.is_zero() && self.duration <= LONGEST_STEP, "`duration` must be above 0, up to a day");
        ensure!(self.think <= LONGEST_STEP, "`think` must be at most a day");
        ensure!(users.into_iter().flatten().all(|users| users.get() <= MOST_USERS), "`users` must be at most 100,000");
        ensure!(all_positive(rates), "`rates` must be numbers above 0");
        ensure!(
            rates.iter().all(|rate| rate * self.duration.as_secs_f64() <= MOST_REQUESTS),
            "a step takes at most ten million requests: lower `rates` or `duration`"
        );
        ensure!(
            users.is_none_or(|users| !users.is_empty()) || !rates.is_empty(),
            "the search for a rate starts from the closed loops: give `users` or `rates`"
        );
        Ok(())
    }
}

impl MemoryStudy {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(!self.limits.is_empty(), "`limits` is empty: add a limit, or leave the key out");
        ensure!((1..=1000).contains(&self.runs), "`runs` must be from 1 to 1,000");
        Ok(())
    }
}

impl ScaleStudy {
    pub(crate) fn check(&self) -> Result<()> {
        let scales = self.scales.as_deref().unwrap_or_default();
        ensure!(all_positive(scales.iter().chain(&self.predict)), "`scales` and `predict` must be numbers above 0");
        Ok(())
    }
}
