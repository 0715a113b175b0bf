//! Reading what some release has stored.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Every format has the key `version`. Flattened into a result, this also writes `format_version`, which is all that
/// results of release 0.1 have and that scripts for them read.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ResultVersion {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format_version: Option<u32>,
}

impl ResultVersion {
    pub const fn new(version: u32) -> Self {
        Self { version: Some(version), format_version: Some(version) }
    }
}

/// Parses JSON of format version `newest` or earlier. `damaged` tells what to do about anything else but a later one.
///
/// The version is read first, since a later format need not parse.
pub fn parse_stored<T: DeserializeOwned>(json: &[u8], newest: u32, damaged: &'static str) -> Result<T> {
    let found: ResultVersion = serde_json::from_slice(json).context(damaged)?;
    let version = found.version.max(found.format_version).context("it has no `version`").context(damaged)?;
    ensure!(version <= newest, "it has format version {version}, which needs a newer layoutbench: upgrade");
    serde_json::from_slice(json).context(damaged)
}
