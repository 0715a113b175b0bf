use std::io::{Write, stderr, stdin};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use layoutbench_purge::{Purge, delete_statement, parse_age};

use crate::{Ending, output, progress};

/// Delete a table's old date partitions, and print the statements that drop them from a metastore
///
/// For a Delta Lake or Iceberg table, it deletes nothing and prints the DELETE statement to run.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  layoutbench purge /warehouse/events --older-than 90d --yes > drop.sql")]
pub struct Args {
    /// The table's folder, on disk or at an s3://, az://, gs:// or hdfs:// location, or its URL in an Iceberg REST catalog
    table_dir: PathBuf,
    /// Delete the partitions that lie wholly this far back, such as 90d, 6months or 2y
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Duration,
    /// The partition key that holds the date, if there are several
    #[arg(long, alias = "key", value_name = "KEY")]
    date_key: Option<String>,
    /// The table's name in the metastore, such as sales.events [default: the folder's name]
    #[arg(long, value_name = "NAME")]
    table_name: Option<String>,
    /// Delete without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let (key, name) = (self.date_key.as_deref(), self.table_name.as_deref());
        if let Some(statement) = delete_statement(&self.table_dir, self.older_than, key, name)? {
            return output::print(statement).map(|()| Ending::Success);
        }
        if !self.dry_run && progress::during("Deleting", || Purge::finish_interrupted(&self.table_dir))? {
            output::print("-- deleted the files that an interrupted run had taken out of the table")?;
        }
        let purge = progress::during("Listing", || Purge::plan(&self.table_dir, self.older_than, key))?;
        output::print(&purge)?;
        if purge.is_empty() || self.dry_run {
            return Ok(Ending::Success);
        }
        ensure!(self.yes || confirmed()?, "nothing was deleted; answer `yes`, or pass --yes");
        let bar = progress::bar("Deleting");
        let print = |statement| bar.suspend(|| output::print(statement));
        purge.delete(name, &bar, print)?;
        Ok(Ending::Success)
    }
}

fn confirmed() -> Result<bool> {
    write!(stderr(), "Delete the expired partitions? [y/N] ")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
