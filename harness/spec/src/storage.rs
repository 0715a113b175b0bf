//! The simulated store behind which a layout's files are served.

use std::fmt;
use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{unknown, yaml};

pub(crate) const BUILT_IN: [(&str, &str); 4] = [
    ("s3-standard", include_str!("../storage/s3-standard.yaml")),
    ("s3-express", include_str!("../storage/s3-express.yaml")),
    ("hdfs", include_str!("../storage/hdfs.yaml")),
    ("instant", include_str!("../storage/instant.yaml")),
];

const EXTENDS: &str = "extends";
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// As a workload gives it: a built-in profile's name, or a map that `extends` one and changes some of its figures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Storage(Value);

/// How a store behaves, and what it charges. `docs/internals/simulated-storage.md` describes the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StorageProfile {
    /// The median time to the first byte of a GET.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub latency: Duration,
    /// The median time to the first byte of a HEAD or a LIST.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub metadata_latency: Duration,
    /// How many times the median the 99th percentile of these times is.
    pub tail: f64,
    /// The most keys in one page of a LIST.
    pub page_keys: NonZeroU16,
    /// What a full page adds to a LIST.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub page_time: Duration,
    /// Bytes a second of one response.
    #[serde(with = "crate::units::size")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::optional_size"))]
    pub bandwidth: Option<ByteSize>,
    /// Bytes a second of all responses together.
    #[serde(with = "crate::units::size")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::optional_size"))]
    pub total_bandwidth: Option<ByteSize>,
    /// GETs and HEADs a second in one prefix.
    pub prefix_limit: Option<NonZeroU32>,
    /// Dollars for 1,000 GETs or HEADs.
    pub read_price: f64,
    /// Dollars for 1,000 LISTs.
    pub list_price: f64,
    /// Dollars for reading 2³⁰ bytes, which AWS calls a GB.
    pub gb_price: f64,
}

impl Storage {
    /// The figures in effect.
    pub fn profile(&self) -> Result<StorageProfile> {
        let name = self.base().context(
            "`storage` takes a profile's name, or a map that extends one, such as {extends: s3-standard, latency: 50ms}",
        )?;
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        let (_, text) = found.ok_or_else(|| unknown("storage", name, BUILT_IN.map(|(known, _)| known)))?;
        let mut figures: Map<String, Value> = yaml::parse(text, name)?;
        // One change at a time, so that an error names its key.
        for (key, value) in self.changes() {
            ensure!(figures.contains_key(key), unknown("storage key", key, figures.keys()));
            figures.insert(key.clone(), value.clone());
            StorageProfile::new(&figures).with_context(|| format!("`{key}: {value}`"))?;
        }
        StorageProfile::new(&figures)
    }

    fn base(&self) -> Option<&str> {
        self.0.as_str().or(self.0[EXTENDS].as_str())
    }

    fn changes(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.as_object().into_iter().flatten().filter(|(key, _)| *key != EXTENDS)
    }
}

impl FromStr for Storage {
    type Err = anyhow::Error;

    /// Takes what a workload does.
    fn from_str(text: &str) -> Result<Self> {
        let storage: Self = yaml::parse(text, "the storage")?;
        storage.profile().map(|_| storage).map_err(|error| anyhow::anyhow!("{error:#}"))
    }
}

impl fmt::Display for Storage {
    /// `s3-standard`, or `modified s3-standard`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let modified = if self.changes().next().is_some() { "modified " } else { "" };
        write!(f, "{modified}{}", self.base().unwrap_or_default())
    }
}

impl StorageProfile {
    fn new(figures: &Map<String, Value>) -> Result<Self> {
        let profile = Self::deserialize(figures)?;
        let delays = [profile.latency, profile.metadata_latency, profile.page_time];
        ensure!(delays.iter().all(|delay| *delay <= LONGEST_DELAY), "a delay is at most a minute");
        ensure!((1.0..=100.0).contains(&profile.tail), "the tail is from 1 to 100 times the median");
        let mut rates = [profile.bandwidth, profile.total_bandwidth].into_iter().flatten();
        ensure!(rates.all(|rate| rate >= ByteSize::kb(100)), "a bandwidth is at least 100kB; add a unit, as in 85MB");
        let prices = [profile.read_price, profile.list_price, profile.gb_price];
        ensure!(prices.iter().all(|price| *price >= 0.0), "a price is not negative");
        Ok(profile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(text: &str) -> Result<StorageProfile> {
        text.parse::<Storage>()?.profile()
    }

    #[test]
    fn a_map_changes_only_its_own_figures() {
        let changed = profile("{extends: s3-standard, latency: 50ms, prefix_limit: null, read_price: 1e-3}").unwrap();
        let (latency, standard) = (Duration::from_millis(50), profile("s3-standard").unwrap());
        assert_eq!(changed, StorageProfile { latency, prefix_limit: None, read_price: 0.001, ..standard });
    }

    #[test]
    fn every_profile_survives_being_recorded() {
        for (name, _) in BUILT_IN {
            let profile = profile(name).unwrap();
            assert_eq!(profile, serde_json::from_str(&serde_json::to_string(&profile).unwrap()).unwrap());
        }
    }

    #[test]
    fn a_mistake_names_its_key_and_the_remedy() {
        for (text, words) in [
            ("s3-standart", "did you mean `s3-standard`"),
            ("{latency: 5ms}", "extends"),
            ("[hdfs]", "extends"),
            ("{extends: hdfs, latncy: 5ms}", "did you mean `latency`"),
            ("{extends: hdfs, latency: 5}", "`latency: 5`"),
            ("{extends: hdfs, bandwidth: 85}", "add a unit"),
            ("{extends: hdfs, page_keys: 0}", "`page_keys: 0`"),
            ("{extends: hdfs, tail: 0.5}", "from 1 to 100"),
        ] {
            let error = format!("{:#}", profile(text).unwrap_err());
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
