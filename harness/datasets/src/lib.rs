//! Sources of rows for layoutbench: TPC-DS, TPC-H, events and a user's own tables.

mod events;
mod tpc;
mod tpcds;
mod tpch;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use events::Events;
use layoutbench_import::{Dataset, is_data_file};
use layoutbench_spec::{Builtins, Growth, read_text, unknown, yaml};
use layoutbench_storage as storage;
use layoutbench_tables::Source;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tpcds::{History, Tpcds};
use tpch::Tpch;
pub use tpch::is_tpch_at_scale_1;

/// Rows in a chunk of a large table. Like everything that shapes the rows, it does not depend on the machine.
const CHUNK_ROWS: u64 = 131_072;

/// The keys of a dataset file that say which other keys it has.
#[derive(Deserialize)]
struct Header {
    generator: Option<Generator>,
    tables: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Generator {
    Tpcds,
    Tpch,
    Events,
}

/// Opens a built-in dataset, or else the dataset file, folder of tables or table at that path.
pub fn open(name_or_path: &str, scale: f64, builtins: &Builtins) -> Result<Box<dyn Source>> {
    open_tables(name_or_path, scale, Growth::Rows, builtins, &[])
}

/// As [`open`]. Opening a user's table can mean reading all of it, so if `wanted` names some, the rest are left out.
pub fn open_tables(
    name_or_path: &str,
    scale: f64,
    growth: Growth,
    builtins: &Builtins,
    wanted: &[String],
) -> Result<Box<dyn Source>> {
    ensure!(scale.is_finite() && scale > 0.0, "the scale must be a number above 0, not {scale}");
    let path = Path::new(name_or_path);
    let text = match builtins.get(&format!("datasets/{name_or_path}.yaml")) {
        Some(text) => text.to_owned(),
        None if storage::split_scheme(name_or_path).is_some() || path.is_dir() || is_data_file(path) => {
            return own_data(path, scale, growth, wanted);
        }
        None if path.exists() || name_or_path.contains(['.', '/']) => read_text(path)?,
        None => return Err(unknown("dataset", name_or_path, builtins.names("datasets"))),
    };
    let header: Header = yaml::parse(&text, name_or_path)?;
    let source: Result<Box<dyn Source>> = match header.generator {
        Some(Generator::Tpcds) if growth == Growth::History => {
            History::new(yaml::parse(&text, name_or_path)?, scale).map(|source| Box::new(source) as _)
        }
        Some(Generator::Tpcds) => {
            Tpcds::new(yaml::parse(&text, name_or_path)?, scale).map(|source| Box::new(source) as _)
        }
        Some(Generator::Tpch) => {
            Tpch::new(yaml::parse(&text, name_or_path)?, scale, growth).map(|source| Box::new(source) as _)
        }
        Some(Generator::Events) => {
            Events::new(yaml::parse(&text, name_or_path)?, scale, growth).map(|source| Box::new(source) as _)
        }
        None if header.tables.is_some() => return own_data(path, scale, growth, wanted),
        None => Err(anyhow!("a dataset file has the key `tables` or `generator`")),
    };
    source.with_context(|| format!("dataset {name_or_path}"))
}

fn own_data(path: &Path, scale: f64, growth: Growth, wanted: &[String]) -> Result<Box<dyn Source>> {
    Ok(Box::new(Dataset::find(path, wanted)?.open_at(scale, growth)?.noted()))
}
