//! The engine's side of the protocol.

use std::collections::HashMap;
use std::io::{self, BufRead, BufWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};

use crate::{
    ArrowRows, Cancellation, Engine, Failure, FailureKind, Operation, Outcome, Registered, Request, Response, Rows,
    VERSION, without_panic,
};

/// Planners recurse over expressions, so a thread that runs queries gets the stack of a main thread.
pub const QUERY_STACK_BYTES: usize = 8 << 20;

/// Answers the requests on standard input until it closes. Queries that still run then are abandoned.
pub fn serve<E: Engine>() -> Result<()> {
    let mut engine: Option<Arc<E>> = None;
    let mut arrow_streams = false;
    let mut threads = Threads::new();
    for line in io::stdin().lock().lines() {
        let Request { version, id, operation } = serde_json::from_str(&line?).context("reading a request")?;
        ensure!(version == VERSION, "the request has protocol version {version}, and this engine speaks {VERSION}");
        match (operation, engine.clone()) {
            (Operation::Open(open), _) => respond(id, || {
                arrow_streams = open.arrow_streams;
                let (opened_engine, opened) = E::open(open)?;
                engine = Some(Arc::new(opened_engine));
                Ok(Outcome::Opened(opened))
            })?,
            (Operation::Cancel { target }, _) => {
                if let Some((cancellation, _)) = threads.busy.get(&target) {
                    cancellation.cancel();
                }
            }
            (_, None) => respond(id, || Err(anyhow!("the first request must be `open`")))?,
            (Operation::Register(register), Some(engine)) => {
                respond(id, || engine.register(register).map(|()| Outcome::Registered(Registered::default())))?
            }
            (Operation::Load(_), Some(_)) => {
                respond(id, || Err(anyhow!("this engine reads files, and loads no rows")))?
            }
            (Operation::Explain { sql }, Some(engine)) => respond(id, || engine.explain(&sql).map(Outcome::Plan))?,
            (Operation::Query { sql }, Some(engine)) => {
                let cancellation = Cancellation::default();
                let watched = cancellation.clone();
                let query = move || {
                    if let Err(error) =
                        without_panic(|| respond(id, || execute(&*engine, &sql, &watched, arrow_streams)))
                    {
                        // Nothing can follow half a response.
                        let _ = writeln!(io::stderr(), "cannot send a result: {error:#}");
                        std::process::exit(1);
                    }
                };
                threads.run(id, cancellation, Box::new(query))?;
            }
        }
    }
    Ok(())
}

type Job = Box<dyn FnOnce() + Send>;

/// A thread for each running query. They are kept, since a new one would fault its stack in while a query is timed.
struct Threads {
    /// By the id of the query.
    busy: HashMap<u64, (Cancellation, Sender<(u64, Job)>)>,
    idle: Vec<Sender<(u64, Job)>>,
    /// The ids of queries that have been answered.
    done: (Sender<u64>, Receiver<u64>),
}

impl Threads {
    fn new() -> Self {
        Self { busy: HashMap::new(), idle: Vec::new(), done: mpsc::channel() }
    }

    fn run(&mut self, id: u64, cancellation: Cancellation, job: Job) -> Result<()> {
        self.idle.extend(self.done.1.try_iter().filter_map(|id| Some(self.busy.remove(&id)?.1)));
        let thread = self.idle.pop().map_or_else(|| self.spawn(), Ok)?;
        thread.send((id, job)).ok().context("a query's thread has ended")?;
        self.busy.insert(id, (cancellation, thread));
        Ok(())
    }

    fn spawn(&self) -> Result<Sender<(u64, Job)>> {
        let ((thread, jobs), done) = (mpsc::channel::<(u64, Job)>(), self.done.0.clone());
        thread::Builder::new().stack_size(QUERY_STACK_BYTES).spawn(move || {
            jobs.iter().try_for_each(|(id, job)| {
                job();
                done.send(id)
            })
        })?;
        Ok(thread)
    }
}

fn execute(engine: &impl Engine, sql: &str, cancellation: &Cancellation, arrow_streams: bool) -> Result<Outcome> {
    let mut executed = engine.query(sql, cancellation)?;
    match &executed.result {
        // Types that a stream cannot hold must fail while the response can still say so.
        Rows::ArrowStream { rows } if arrow_streams => {
            ArrowRows { schema: rows.schema.clone(), batches: Vec::new() }.write(io::sink())?;
        }
        Rows::ArrowStream { rows } => executed.result = Rows::Arrow(rows.to_base64()?),
        _ => {}
    }
    Ok(Outcome::Executed(executed))
}

/// Writes the outcome of `work`, whatever it is, or the harness would wait for its time-out.
fn respond(id: u64, work: impl FnOnce() -> Result<Outcome>) -> Result<()> {
    let outcome = without_panic(work)
        .unwrap_or_else(|error| Outcome::Failed(Failure { kind: FailureKind::Error, message: format!("{error:#}") }));
    let response = Response { version: VERSION, id, outcome };
    let mut output = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut output, &response)?;
    output.write_all(b"\n")?;
    if let Outcome::Executed(executed) = &response.outcome {
        executed.result.write_rest(&mut output)?;
    }
    Ok(output.flush()?)
}
