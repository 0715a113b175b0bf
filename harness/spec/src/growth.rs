//! How a dataset changes with its scale.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::unknown;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Growth {
    /// More rows over the same dates.
    #[default]
    Rows,
    /// A longer history, with the same rows a day and the same last day.
    History,
}

impl Growth {
    pub fn is_rows(&self) -> bool {
        *self == Self::Rows
    }
}

impl FromStr for Growth {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match text {
            "rows" => Ok(Self::Rows),
            "history" => Ok(Self::History),
            _ => Err(unknown("growth", text, ["rows", "history"])),
        }
    }
}
