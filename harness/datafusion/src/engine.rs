//! Running and timing queries.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use arrow::array::{RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable, execute_stream};
use datafusion::prelude::{DataFrame, SQLOptions, SessionContext};
use futures::future::abortable;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use layoutbench_orc::silence_panics;
use layoutbench_protocol::{
    ArrowRows, Cancellation, Engine, Executed, ListedFile, Open, Opened, QUERY_STACK_BYTES, Register, Rows, Table,
    without_panic,
};
use layoutbench_storage as storage;
use tokio::runtime::{self, Runtime};

use crate::catalog::Tables;
use crate::checks::{self, Checks};
use crate::error::plain;
use crate::far_times::{self, Unit};
use crate::meter::{Meter, Usage};
use crate::scans::{Finder, Scan};
use crate::store::TableStore;
use crate::{names, settings, table};

/// How much of its answer an untimed query keeps to itself while it may have to start again.
const HELD_BYTES: usize = 256 << 20;

/// One DataFusion session over files on disk or on stores.
pub struct DataFusion {
    runtime: Runtime,
    session: SessionContext,
    tables: Arc<Tables>,
    meter: Arc<Meter>,
    checks: Arc<Checks>,
    /// The queries that have needed [`Unit::Microseconds`].
    in_microseconds: Mutex<HashSet<String>>,
}

impl DataFusion {
    /// Registering a name again replaces its table, whose files are then listed anew.
    fn add_table(&self, table: Table, listing: Option<Vec<ListedFile>>) -> Result<()> {
        let provider = (self.open_store(table.location.as_ref()))
            .and_then(|()| table::open(&self.session.state(), &table, listing, self.checks.clone()))
            .with_context(|| format!("cannot read {} as the table `{}`", table.location, table.name))?;
        self.tables.insert(table.name, provider);
        Ok(())
    }

    /// Opens the store of a location as the environment says, unless the session has it.
    fn open_store(&self, location: &Path) -> Result<()> {
        let root = storage::Location::of(location)?.root();
        let url = ObjectStoreUrl::parse(root)?;
        if self.session.runtime_env().object_store(&url).is_err() {
            let _runtime = self.runtime.enter();
            let files = storage::open(location)?;
            let store = TableStore::remote(root, files, self.meter.clone(), self.checks.clone());
            self.session.register_object_store(url.as_ref(), Arc::new(store));
        }
        Ok(())
    }
}

impl Engine for DataFusion {
    fn open(open: Open) -> Result<(Self, Opened)> {
        let session = settings::session(&open.settings)?;
        let (meter, checks) = (Arc::<Meter>::default(), Arc::<Checks>::default());
        let store = Arc::new(TableStore::local(meter.clone(), checks.clone()));
        session.register_object_store(ObjectStoreUrl::local_filesystem().as_ref(), store);
        let tables = Tables::install(&session)?;
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(session.copied_config().target_partitions())
            .thread_stack_size(QUERY_STACK_BYTES)
            // A task's panic reaches the query as its error.
            .on_thread_start(silence_panics)
            .enable_all()
            .build()?;
        let opened =
            Opened { engine_version: datafusion::DATAFUSION_VERSION.to_owned(), settings: settings::current(&session) };
        Ok((Self { runtime, session, tables, meter, checks, in_microseconds: Mutex::default() }, opened))
    }

    fn register(&self, register: Register) -> Result<()> {
        self.add_table(register.table, None)
    }

    fn register_listed(&self, register: Register, files: Vec<ListedFile>) -> Result<()> {
        self.add_table(register.table, Some(files))
    }

    fn query(&self, sql: &str, cancellation: &Cancellation) -> Result<Executed> {
        let statement = self.prepare(sql);
        let reading = self.meter.start();
        let usage = Usage::start();
        // Driven by the calling thread, as `#[tokio::main]` programs and DataFusion's command line do.
        let (query, stop) = abortable(execute(&self.session, statement));
        cancellation.on_cancel(move || stop.abort());
        let answer = self.runtime.block_on(query).map_err(|_| anyhow!("the query was cancelled"))?.map_err(plain)?;
        let (cpu_seconds, peak_memory_bytes) = usage.finish();
        let reads = reading.finish();
        let alone = reads.is_some();
        if answer.unit == Unit::Microseconds {
            self.in_microseconds.lock().unwrap_or_else(PoisonError::into_inner).insert(sql.to_owned());
        }
        Ok(Executed {
            seconds: answer.total.as_secs_f64(),
            planning_seconds: Some(answer.planning.as_secs_f64()),
            files_read: reads.map(|reads| reads.files),
            bytes_read: reads.map(|reads| reads.bytes),
            cpu_seconds: cpu_seconds.filter(|_| alone),
            peak_memory_bytes: peak_memory_bytes.filter(|_| alone),
            result: Rows::ArrowStream { rows: without_views(&answer.schema, answer.batches)? },
        })
    }

    /// From here on, the session no longer reads the disk as a stock one does, so nothing may be timed on it.
    fn stream(&self, sql: &str, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let disk = Arc::new(TableStore::untimed(self.meter.clone(), self.checks.clone()));
        self.session.register_object_store(ObjectStoreUrl::local_filesystem().as_ref(), disk);
        self.checks.switch_on();
        let statement = self.prepare(sql);
        // It stays so if a decoder panics.
        let mut may_be_damage = true;
        let rows = async {
            let mut explain = |error| {
                may_be_damage = checks::may_be_damage(&error);
                plain(error)
            };
            let started = match self.start_untimed(&statement).await {
                Err(error) if far_times::is_overflow(&error) => self.start_untimed(&statement.in_microseconds()).await,
                started => started,
            };
            let mut batches = started.map_err(&mut explain)?;
            while let Some(batch) = batches.next().await {
                if let Err(error) = take(batch.map_err(&mut explain)?) {
                    may_be_damage = false;
                    return Err(error);
                }
            }
            Ok(())
        };
        silence_panics();
        let outcome = without_panic(|| self.runtime.block_on(rows));
        outcome.map_err(|error| may_be_damage.then(|| self.checks.find_damage()).flatten().unwrap_or(error))
    }

    fn explain(&self, sql: &str) -> Result<String> {
        // Planning reads footers, which must not be charged to a query that runs meanwhile.
        let _reading = self.meter.start();
        let statement = self.prepare(sql);
        let planned = match self.runtime.block_on(plan(&self.session, &statement)) {
            Err(error) if far_times::is_overflow(&error) => {
                self.runtime.block_on(plan(&self.session, &statement.in_microseconds()))
            }
            planned => planned,
        };
        Ok(displayable(planned.map_err(plain)?.0.as_ref()).indent(false).to_string())
    }
}

impl DataFusion {
    /// How `sql` would read the tables, of which `rows` gives the sizes. Only the small sides of its joins are run.
    ///
    /// The calling thread needs a stack of [`QUERY_STACK_BYTES`].
    pub fn scans(&self, sql: &str, rows: &dyn Fn(&str) -> u64) -> Result<Vec<Scan>> {
        let (state, logical) = self.runtime.block_on(frame(&self.session, &self.prepare(sql)))?.into_parts();
        let run = |plan| {
            let frame = DataFrame::new(state.clone(), plan);
            let none = new_empty_array(frame.schema().field(0).data_type());
            let batches = self.runtime.block_on(frame.collect())?;
            Ok(batches.iter().map(|batch| batch.column(0).clone()).chain([none]).collect())
        };
        let mut finder = Finder { rows, run: &run, scans: Vec::new() };
        without_panic(|| finder.find(&state.optimize(&logical)?, &[]))?;
        Ok(finder.scans)
    }

    /// The batches of an untimed query, starting with an empty one.
    ///
    /// If its times may overflow, the first batches are awaited here, so that it fails before any row is shown.
    async fn start_untimed(
        &self,
        statement: &Statement<'_>,
    ) -> Result<BoxStream<'static, Result<RecordBatch, DataFusionError>>, DataFusionError> {
        let (mut state, logical) = frame(&self.session, statement).await?.into_parts();
        if !table::needs_statistics(&logical)? {
            state.config_mut().options_mut().execution.collect_statistics = false;
        }
        let optimized = state.optimize(&logical)?;
        let plan = state.query_planner().create_physical_plan(&optimized, &state).await?;
        let plan = checks::checked(plan, &self.checks)?;
        let (mut held, mut held_bytes) = (vec![RecordBatch::new_empty(plan.schema())], 0);
        let mut batches = execute_stream(plan, Arc::new(TaskContext::from(&state)))?.fuse();
        if statement.unit == Unit::Stock && far_times::may_overflow(&optimized)? {
            while held_bytes < HELD_BYTES
                && let Some(batch) = batches.next().await.transpose()?
            {
                held_bytes += batch.get_array_memory_size();
                held.push(batch);
            }
        }
        Ok(stream::iter(held).map(Ok).chain(batches).boxed())
    }

    /// Decides, before any timer starts, how `sql` is to be planned.
    fn prepare<'a>(&self, sql: &'a str) -> Statement<'a> {
        let fails = || self.runtime.block_on(self.session.state().create_logical_plan(sql)).is_err();
        let has_overflowed = self.in_microseconds.lock().unwrap_or_else(PoisonError::into_inner).contains(sql);
        let unit = if has_overflowed { Unit::Microseconds } else { Unit::Stock };
        Statement { sql, respelt: names::respell(sql, &self.tables).filter(|_| fails()), unit }
    }
}

struct Statement<'a> {
    sql: &'a str,
    /// Another spelling, if it names a column in a case in which DataFusion does not find it.
    respelt: Option<String>,
    unit: Unit,
}

impl Statement<'_> {
    fn in_microseconds(self) -> Self {
        Self { unit: Unit::Microseconds, ..self }
    }
}

struct Answer {
    planning: Duration,
    total: Duration,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    unit: Unit,
}

/// An attempt that overflowed counts in the time, since it has warmed the caches for the next.
async fn execute(session: &SessionContext, statement: Statement<'_>) -> Result<Answer, DataFusionError> {
    let start = Instant::now();
    match attempt(session, &statement, start).await {
        Err(error) if statement.unit == Unit::Stock && far_times::is_overflow(&error) => {
            attempt(session, &statement.in_microseconds(), start).await
        }
        answer => answer,
    }
}

async fn attempt(
    session: &SessionContext,
    statement: &Statement<'_>,
    start: Instant,
) -> Result<Answer, DataFusionError> {
    let (plan, context) = plan(session, statement).await?;
    let planning = start.elapsed();
    let schema = plan.schema();
    let batches = collect(plan, Arc::new(context)).await?;
    Ok(Answer { planning, total: start.elapsed(), schema, batches, unit: statement.unit })
}

async fn plan(
    session: &SessionContext,
    statement: &Statement<'_>,
) -> Result<(Arc<dyn ExecutionPlan>, TaskContext), DataFusionError> {
    let frame = frame(session, statement).await?;
    Ok((frame.create_physical_plan().await?, frame.task_ctx()))
}

/// The logical plan of a statement that changes neither files, tables nor settings.
async fn frame(session: &SessionContext, statement: &Statement<'_>) -> Result<DataFrame, DataFusionError> {
    let mut state = session.state();
    let lowers_names = state.config_options().sql_parser.enable_ident_normalization;
    let respelt = statement.respelt.as_deref().filter(|_| lowers_names);
    if respelt.is_some() {
        state.config_mut().options_mut().sql_parser.enable_ident_normalization = false;
    }
    let mut logical = state.create_logical_plan(respelt.unwrap_or(statement.sql)).await?;
    let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&logical).map_err(|_| {
        DataFusionError::Plan("only statements that read are run: SELECT, EXPLAIN, DESCRIBE and SHOW".to_owned())
    })?;
    if statement.unit == Unit::Microseconds {
        logical = far_times::in_microseconds(logical, &state)?;
    }
    session.execute_logical_plan(logical).await
}

/// A view refers to whole decoded pages, all of which Arrow IPC would send; so views become plain text and bytes.
fn without_views(schema: &Schema, batches: Vec<RecordBatch>) -> Result<ArrowRows> {
    let fields = schema.fields().iter().map(|field| {
        let data_type = match field.data_type() {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other.clone(),
        };
        field.as_ref().clone().with_data_type(data_type).with_nullable(true)
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let compact = |batch: RecordBatch| {
        let columns = batch.columns().iter().zip(schema.fields()).map(|(array, field)| cast(array, field.data_type()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)
    };
    Ok(ArrowRows { batches: batches.into_iter().map(compact).collect::<Result<_, _>>()?, schema })
}
