use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use layoutbench_spec::{Builtins, Workload, yaml};

use super::workloads::{SCHEMA_FILE, schema};
use crate::{Ending, output, progress, starter};

/// Write a commented workload that runs as it is
///
/// Its JSON Schema goes beside it, for editors to complete and check the keys. No file is overwritten.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench init
  layoutbench init mine.yaml --from pruning
  layoutbench init shop.yaml --dataset /warehouse/shop --queries reports-sql")]
pub struct Args {
    /// The file to write
    #[arg(default_value = "workload.yaml")]
    file: PathBuf,
    /// Copy this built-in workload; `layoutbench workloads` lists them
    #[arg(long, value_name = "NAME", conflicts_with_all = ["dataset", "queries"])]
    from: Option<String>,
    /// `tpcds`, `tpch`, `events`, `events-day`, a dataset file, or a folder or file of your own tables
    #[arg(long, requires = "queries")]
    dataset: Option<String>,
    /// A query log as CSV, JSON Lines or Parquet; a folder of .sql files or one of them; or a built-in suite
    #[arg(long, value_name = "FOLDER_OR_LOG", requires = "dataset")]
    queries: Vec<String>,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let shown = self.file.to_string_lossy();
        ensure!(
            shown.ends_with(".yaml") || shown.ends_with(".yml"),
            "`{shown}` does not end in .yaml: name the file to write, and a built-in workload with --from"
        );
        ensure!(!self.file.exists(), "{shown} exists already: name another file");
        let body = match (&self.from, &self.dataset) {
            (Some(name), _) => starter::copy(name, builtins),
            (_, Some(dataset)) => {
                progress::during("Opening", || starter::own(dataset, &self.queries, &self.file, builtins))
            }
            (None, None) => starter::sample(),
        }?;
        let workload: Workload = yaml::parse(&body, &shown)?;
        create(&self.file, &format!("# yaml-language-server: $schema=./{SCHEMA_FILE}\n{body}\n"))?;

        let (schema_file, schema) = (self.file.with_file_name(SCHEMA_FILE), schema(builtins)?);
        match fs::read(&schema_file) {
            Ok(found) if found == schema.as_bytes() => {}
            Ok(_) => progress::say(format_args!(
                "note: {} is kept, though it differs from what `layoutbench workloads schema` prints",
                schema_file.display()
            )),
            Err(_) => create(&schema_file, schema)?,
        }
        let command = if workload.capacity.is_some() { "capacity" } else { "run" };
        let word = shlex::try_quote(&shown)?;
        output::print(format_args!("Wrote {shown}. Edit it, or try it as it is:\n\n  layoutbench {command} {word}"))?;
        Ok(Ending::Success)
    }
}

fn create(path: &Path, text: &str) -> Result<()> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        File::create_new(path)?.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot create {}", path.display()))
}
