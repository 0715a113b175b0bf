use std::path::PathBuf;

use anyhow::Result;
use comfy_table::{CellAlignment, Table};
use layoutbench_generate::{Gathered, write_layouts, write_shard};
use layoutbench_spec::format::{bytes, count, list};
use layoutbench_spec::{Builtins, Growth, Layout, parse_scale};
use layoutbench_tables::Manifest;
use layoutbench_tables::shard::Shard;
use serde_json::json;

use crate::output::{self, Output, versioned};
use crate::{Ending, progress};

/// Write a dataset's tables in one layout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench generate tpcds --out data/by-date --partition-by date
  layoutbench generate events --out data/hourly --scale 0.1 --format orc --partition-by date,hour
  layoutbench generate flights.csv.gz --out data/monthly --partition-by Year,Month")]
pub struct Args {
    /// `tpcds`, `tpch`, `events`, `events-day`, a dataset file, or a folder or file of your own tables
    dataset: String,
    /// The folder for the tables, or an s3://, az://, gs:// or hdfs:// location. Those that are intact there already are kept
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The dataset's scale: 1 is a gigabyte of TPC-DS or TPC-H, ten million events, or all of your own rows
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// What a larger scale adds: more `rows` over the same dates, or a longer `history`
    #[arg(long, value_name = "KIND", default_value = "rows")]
    growth: Growth,
    /// Tables to write [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    tables: Vec<String>,
    /// Do one of N shares of the work. A table appears when its last shard is done, and each can be repeated
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    layout: Layout,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let open = || layoutbench_datasets::open_tables(&self.dataset, self.scale, self.growth, builtins, &self.tables);
        let source = progress::during("Opening", open)?;
        let bar = progress::bar("Generating");
        let Gathered { whole, missing } = match self.shard {
            Some(shard) => write_shard(&*source, &self.tables, (&self.out, &self.layout), shard, &bar)?,
            None => {
                let whole = write_layouts(&*source, &self.tables, &[(self.out, self.layout)], &bar)?.remove(0);
                Gathered { whole, missing: Vec::new() }
            }
        };
        bar.finish_and_clear();
        let table = if whole.is_empty() { "No table is whole yet".into() } else { summary(&whole).trim_fmt() };
        let figures = |table: &Manifest| {
            json!({"table": table.table, "rows": table.rows, "files": table.files.len(), "bytes": table.bytes(),
                "fingerprint": table.fingerprint, "reused": table.reused})
        };
        let json =
            || versioned(json!({"tables": Vec::from_iter(whole.iter().map(figures)), "missing_shards": missing}));
        self.output.print(format_args!("{table}{}", waiting(&missing)), json)?;
        Ok(Ending::Success)
    }
}

/// A further line that names the `missing` shards, if there are any. The Spark job looks for it.
pub fn waiting(missing: &[usize]) -> String {
    let numbers = list(missing.iter().map(usize::to_string), 20);
    match missing.len() {
        0 => String::new(),
        1 => format!("\nWaiting for shard {numbers}"),
        _ => format!("\nWaiting for shards {numbers}"),
    }
}

fn summary(manifests: &[Manifest]) -> Table {
    let cells = |name: &str, tables: &[Manifest], fingerprint: String, note: &str| {
        let total = |figure: fn(&Manifest) -> u64| tables.iter().map(figure).sum::<u64>() as f64;
        let [rows, files] = [total(|table| table.rows), total(|table| table.files.len() as u64)].map(count);
        [name.to_owned(), rows, files, bytes(total(Manifest::bytes)), fingerprint, note.to_owned()]
    };
    let rows = manifests.iter().map(|table| {
        let note = if table.reused { "reused" } else { "written" };
        cells(&table.table, std::slice::from_ref(table), table.fingerprint.to_string(), note)
    });
    let mut summary = output::table(["table", "rows", "files", "size", "fingerprint", ""], rows);
    summary.add_row_if(|_, _| manifests.len() > 1, cells("total", manifests, String::new(), ""));
    summary.column_iter_mut().skip(1).take(3).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    summary
}
