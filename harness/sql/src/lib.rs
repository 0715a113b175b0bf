//! One statement over a folder of tables.

mod cells;
mod json;
mod print;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use arrow::array::RecordBatch;
use itertools::Itertools;
use layoutbench_answers::as_arrow;
use layoutbench_engines::{Launch, Resolved, Store, resolve};
use layoutbench_formats::checked::Unreadable;
use layoutbench_import::{Dataset, Readers};
use layoutbench_protocol::{Engine, ListedFile, without_panic};
use layoutbench_session::{Fault, Session, interrupt};
use layoutbench_spec::{
    Catalog, EngineOptions, Format, Variant, check_query, fold_script, possible_tables, stack_bytes_for,
};
use print::Printer;
pub use print::Style;

/// How many batches the embedded engine may be ahead of the printing.
const BATCHES_AHEAD: usize = 4;

/// The error of a statement that is itself to blame, in the engine's words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(String);

/// Runs `sql` on `engine` over the tables in `folder`, and prints its rows. `E` is the embedded engine.
pub fn query_folder<E: Engine>(
    folder: &Path,
    sql: &str,
    engine: &str,
    options: &EngineOptions,
    style: Style,
    out: &mut dyn Write,
) -> Result<()> {
    let is_embedded = layoutbench_engines::is_embedded(engine, options)?;
    let rejected = |refusal: anyhow::Error| Rejected(format!("{refusal:#}"));
    let sql = &fold_script(sql).map_err(rejected)?;
    check_query(sql).map_err(rejected)?;
    // Listing a table can take long, so only the named ones are registered. `SHOW TABLES` names none.
    let words = possible_tables(sql).unwrap_or_default();
    let scratch = tempfile::tempdir()?;
    let readers = if is_embedded { Readers::Embedded } else { Readers::AnyEngine };
    let presented = Dataset::find(folder, &words)?.present(readers, scratch.path())?;
    let (tables, listings): (Vec<_>, Vec<_>) = presented.into_iter().map(|it| (it.table, it.files)).unzip();
    let Some(first) = tables.first() else { bail!("{} holds no Parquet or ORC table", folder.display()) };
    let store = Store::of(&first.location, layoutbench_storage::environment("AWS_"));
    let table_formats = tables.iter().map(|table| table.table_format).collect_vec();
    let format = Format::least_supported(tables.iter().map(|table| table.format));
    let launch = match resolve(engine, options, &Variant::default(), format, &table_formats, &store)? {
        Resolved::Launch(launch) => launch,
        Resolved::Unsupported(reason) => bail!(reason),
    };
    let mut printer = Printer::new(style, out);
    let mut catalog = Catalog::new(tables.iter().map(|table| table.name.clone()));
    let sql = &catalog.localize(sql, launch.dialect(), "the statement").map_err(rejected)?;
    let outcome = if is_embedded {
        in_this_process::<E>(&launch, &tables, listings, sql, &mut printer)
    } else {
        in_its_process(launch, &tables, sql, &mut printer)
    };
    let names_a_table = tables.iter().any(|table| words.iter().any(|word| word.eq_ignore_ascii_case(&table.name)));
    match outcome {
        Ok(()) => printer.finish(),
        Err(error) if error.is::<Rejected>() && !names_a_table => {
            let names = tables.iter().map(|table| &table.name).join(", ");
            bail!(Rejected(format!("{error}\nThe tables in {} are: {names}", folder.display())))
        }
        Err(error) => Err(error),
    }
}

/// Nothing is timed here, so the embedded engine needs no process, and its rows are printed as they come.
fn in_this_process<E: Engine>(
    launch: &Launch,
    tables: &[layoutbench_protocol::Table],
    listings: Vec<Vec<ListedFile>>,
    sql: &str,
    printer: &mut Printer,
) -> Result<()> {
    let redact = |error: anyhow::Error| launch.redact(&format!("{error:#}"));
    let start = || {
        let (engine, _) = E::open(launch.open())?;
        for (table, files) in tables.iter().zip(listings) {
            engine.register_listed(launch.register(table).map_err(Fault::from)?, files)?;
        }
        Ok(engine)
    };
    let engine = without_panic(start).map_err(|error| anyhow!(redact(error)))?;
    let (sql, (sender, batches)) = (sql.to_owned(), mpsc::sync_channel(BATCHES_AHEAD));
    let query = thread::Builder::new().stack_size(stack_bytes_for(&sql)?).spawn(move || {
        let outcome = without_panic(|| engine.stream(&sql, |batch| Ok(sender.send(Ok(Some(batch)))?)));
        // Only an interruption or a failure to print leaves nobody to tell.
        let _ = sender.send(outcome.map(|()| None));
    });
    query.context("starting a thread")?;
    loop {
        interrupt::check()?;
        match batches.recv_timeout(interrupt::POLL) {
            Ok(Ok(Some(batch))) => printer.push(batch)?,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(error)) if error.is::<Unreadable>() => bail!(redact(error)),
            Ok(Err(error)) => bail!(Rejected(redact(error))),
            Err(RecvTimeoutError::Timeout) => {}
            Err(ended) => bail!(ended),
        }
    }
}

fn in_its_process(
    launch: Box<Launch>,
    tables: &[layoutbench_protocol::Table],
    sql: &str,
    printer: &mut Printer,
) -> Result<()> {
    let mut session = Session::start(launch, tables, Duration::MAX)?;
    let rows = match session.query(sql) {
        Ok(executed) => as_arrow(&executed.result)?,
        Err(error) => bail!(Rejected(error.downcast::<Fault>()?.message)),
    };
    drop(session);
    printer.push(RecordBatch::new_empty(rows.schema))?;
    rows.batches.into_iter().try_for_each(|batch| printer.push(batch))
}
