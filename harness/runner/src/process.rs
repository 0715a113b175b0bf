//! An engine's process: requests with deadlines, and an end that leaves nothing behind.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::iter;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use layoutbench_protocol::{FailureKind, Operation, Outcome, Request, Response, VERSION};
use layoutbench_results::Status;
use layoutbench_spec::format;
use layoutbench_tables::os;
use layoutbench_tables::storage::Scratch;

use crate::cgroup::Cgroup;
use crate::interrupt;
use crate::session::Attempt;

/// How long a process that has closed its output may take to exit.
const EXIT_WAIT: Duration = Duration::from_millis(500);
const KEPT_LOG_LINES: usize = 8;
const SHOWN_CHARACTERS: usize = 300;

/// The message of a query whose engine reached the limit of its cgroup.
pub const KILLED_AT_LIMIT: &str = "out of memory: the kernel ended the engine at its limit";

/// A request's id with its outcome.
type Answered = (u64, Result<Outcome, Fault>);

/// Why an engine gave no answer. It costs a sample, and is no error of the harness.
#[derive(Debug, Clone)]
pub struct Fault {
    pub status: Status,
    pub message: String,
}

impl Fault {
    pub fn error(message: impl ToString) -> Self {
        Self { status: Status::Error, message: message.to_string() }
    }

    pub fn timeout(timeout: Duration) -> Self {
        Self { status: Status::Timeout, message: format!("no answer within {}", format::duration(timeout)) }
    }
}

impl From<layoutbench_protocol::Failure> for Fault {
    fn from(failure: layoutbench_protocol::Failure) -> Self {
        let status = if failure.kind == FailureKind::Unsupported { Status::Unsupported } else { Status::Error };
        Self { status, message: failure.message }
    }
}

/// Output that is no response.
struct Babble {
    cause: anyhow::Error,
    line: Vec<u8>,
}

pub struct Process {
    engine: Child,
    /// Leads the engine's process group, and kills it when the pipe from the harness closes. The kernel closes that
    /// pipe however the harness ends, so not even `kill -9` leaves an engine or its children behind.
    guard: Child,
    requests: Option<Sender<Vec<u8>>>,
    responses: Receiver<Result<Response, Babble>>,
    log: Arc<Mutex<VecDeque<String>>>,
    last_id: u64,
    /// How long the engine may clean up after its input closes.
    grace: Duration,
    broken: bool,
    /// What to tell the user if the engine does not end in good order.
    pub loose_end: Option<String>,
    /// With a folder for the spill files, which an engine that is killed cannot remove.
    limit: Option<(Cgroup, Scratch)>,
}

impl Process {
    pub fn spawn(mut command: Command, grace: Duration, cgroup: Option<Cgroup>) -> Result<Self> {
        let limit = cgroup.map(|cgroup| {
            let scratch = Scratch::new().context("making a folder for spill files")?;
            cgroup.admit(command.env("TMPDIR", scratch.path()))?;
            anyhow::Ok((cgroup, scratch))
        });
        let limit = limit.transpose()?;
        let mut guard = Command::new("/bin/sh")
            .args(["-c", "read line; kill -KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("starting /bin/sh")?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(guard.id() as i32);
        let mut engine = command.spawn().inspect_err(|_| drop(guard.wait())).with_context(|| {
            format!("cannot start `{}`; check the engine's `command`", command.get_program().display())
        })?;
        let pipes = (engine.stdin.take(), engine.stdout.take(), engine.stderr.take());
        let (Some(mut input), Some(output), Some(errors)) = pipes else { unreachable!("all three are piped") };

        // A hung engine reads nothing, so writing has a thread too.
        let (requests, queued) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || queued.iter().try_for_each(|line| input.write_all(&line)));
        let (arrived, responses) = mpsc::channel();
        os::widen_pipe(&output);
        let mut output = BufReader::new(output);
        thread::spawn(move || iter::from_fn(|| read_response(&mut output)).all(|read| arrived.send(read).is_ok()));
        let log = Arc::new(Mutex::new(VecDeque::new()));
        let kept = Arc::clone(&log);
        thread::spawn(move || {
            for line in lines(BufReader::new(errors)) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.push_back(String::from_utf8_lossy(&line).into_owned());
                if kept.len() > KEPT_LOG_LINES {
                    kept.pop_front();
                }
            }
        });
        Ok(Self {
            engine,
            guard,
            requests: Some(requests),
            responses,
            log,
            last_id: 0,
            grace,
            broken: false,
            loose_end: None,
            limit,
        })
    }

    pub fn id(&self) -> u32 {
        self.engine.id()
    }

    /// Whether the process has died, hung or broken the protocol, so that the next request needs a new one.
    pub fn is_broken(&self) -> bool {
        self.broken
    }

    /// Sends a request and waits for its response. The outer error is an interruption.
    ///
    /// What the engine wrote reaches a fault only through `redact`.
    pub fn ask(
        &mut self,
        operation: Operation,
        timeout: Duration,
        redact: impl Fn(&str) -> String,
    ) -> Result<Result<Outcome, Fault>> {
        let id = self.send(operation)?;
        let start = Instant::now();
        let fault = loop {
            match self.receive(timeout.saturating_sub(start.elapsed()), &redact) {
                Ok(Ok(Some((answered, outcome)))) if answered == id => return Ok(outcome),
                Ok(Ok(Some((other, _)))) => {
                    break Fault::error(format!(
                        "the engine broke the protocol: it answered request {other}, not {id}"
                    ));
                }
                Ok(Ok(None)) if start.elapsed() < timeout => {}
                Ok(Ok(None)) => {
                    self.send(Operation::Cancel { target: id })?;
                    break Fault::timeout(timeout);
                }
                Ok(Err(fault)) => break fault,
                Err(interrupted) => {
                    self.send(Operation::Cancel { target: id })?;
                    return Err(interrupted);
                }
            }
        };
        self.broken = true;
        Ok(Err(fault))
    }

    /// The next response, or `None` after at most `wait`. The outer error is an interruption, and a fault the end of
    /// the process.
    pub fn receive(&mut self, wait: Duration, redact: impl Fn(&str) -> String) -> Attempt<Option<Answered>> {
        interrupt::check()?;
        let quote = |line: &str| redact(line.trim_end()).chars().take(SHOWN_CHARACTERS).collect::<String>();
        let fault = match self.responses.recv_timeout(wait.min(interrupt::POLL)) {
            Ok(Ok(Response { id, outcome: Outcome::Failed(failure), .. })) => {
                let message = redact(&failure.message);
                return Ok(Ok(Some((id, Err(Fault { message, ..failure.into() })))));
            }
            Ok(Ok(Response { id, outcome, .. })) => return Ok(Ok(Some((id, Ok(outcome))))),
            Ok(Err(Babble { cause, line })) => {
                let (cause, line) = (quote(&cause.to_string()), quote(&String::from_utf8_lossy(&line)));
                Fault::error(format!("the engine broke the protocol ({cause}): {line}"))
            }
            Err(RecvTimeoutError::Timeout) => return Ok(Ok(None)),
            Err(RecvTimeoutError::Disconnected) => self.death(quote),
        };
        self.broken = true;
        Ok(Err(fault))
    }

    /// After a time-out: whether the engine gives the request up, or ends, within `patience`.
    pub fn obeys_cancel(&mut self, patience: Duration) -> bool {
        !matches!(self.responses.recv_timeout(patience), Err(RecvTimeoutError::Timeout))
    }

    /// Gives the request's id, without waiting for its response.
    pub fn send(&mut self, operation: Operation) -> Result<u64> {
        self.last_id += 1;
        let mut line = serde_json::to_vec(&Request { version: VERSION, id: self.last_id, operation })?;
        line.push(b'\n');
        // If the engine is gone, its closed output says so.
        let _ = self.requests.as_ref().map(|requests| requests.send(line));
        Ok(self.last_id)
    }

    fn death(&mut self, quote: impl Fn(&str) -> String) -> Fault {
        if self.limit.as_ref().is_some_and(|(cgroup, _)| cgroup.has_killed()) {
            return Fault::error(KILLED_AT_LIMIT);
        }
        let start = Instant::now();
        let log_is_open = |log: &Arc<_>| Arc::strong_count(log) > 1;
        while (log_is_open(&self.log) || matches!(self.engine.try_wait(), Ok(None))) && start.elapsed() < EXIT_WAIT {
            thread::sleep(Duration::from_millis(2));
        }
        let status = self.engine.try_wait().ok().flatten();
        let status = status.map_or("it closed its output".to_owned(), |status| status.to_string());
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let words = log.iter().map(|line| format!("\n{}", quote(line))).join("");
        Fault::error(format!("the engine's process ended ({status}){words}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.requests = None;
        let deadline = Instant::now() + self.grace;
        let left = || deadline.checked_duration_since(Instant::now());
        while left().is_some_and(|left| self.responses.recv_timeout(left).is_ok()) {}
        // Waiting for the guard closes its pipe. Errors here mean that the process is already gone.
        let _ = self.guard.wait();
        let _ = self.engine.kill();
        let is_clean = self.engine.wait().is_ok_and(|status| status.success());
        if let Some(warning) = self.loose_end.as_ref().filter(|_| !is_clean) {
            eprintln!("warning: {warning}");
        }
    }
}

fn lines(input: impl BufRead) -> impl Iterator<Item = Vec<u8>> {
    input.split(b'\n').map_while(io::Result::ok).filter(|line| !line.trim_ascii().is_empty())
}

/// `None` once the output has ended, be it in the middle of a result.
fn read_response(input: &mut impl BufRead) -> Option<Result<Response, Babble>> {
    let line = lines(&mut *input).next()?;
    let mut response = match serde_json::from_slice::<Response>(&line) {
        Ok(Response { version, .. }) if version != VERSION => {
            return Some(Err(Babble { cause: anyhow!("it speaks version {version}, not {VERSION}"), line }));
        }
        Ok(response) => response,
        Err(error) => return Some(Err(Babble { cause: error.into(), line })),
    };
    if let Outcome::Executed(executed) = &mut response.outcome {
        let mut input = Watched { input, has_ended: false };
        if let Err(cause) = executed.result.read_rest(&mut input) {
            return (!input.has_ended).then_some(Err(Babble { cause, line }));
        }
    }
    Some(Ok(response))
}

/// Notes the end of its input, which tells an engine that died while it sent from one that sent nonsense.
struct Watched<R> {
    input: R,
    has_ended: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.has_ended |= count == 0 && !buffer.is_empty();
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_ends_within_a_result_is_a_death_and_other_nonsense_is_babble() {
        let line = r#"{"version": 1, "id": 1, "executed": {"seconds": 1, "result": {"arrow_stream": {}}}}"#;
        let read = |rest: &[u8]| read_response(&mut [line.as_bytes(), b"\n", rest].concat().as_slice());
        assert!(read(b"").is_none() && read(&[0xff, 0xff, 0xff, 0xff, 8, 0, 0, 0, 1]).is_none());
        assert!(matches!(read(line.as_bytes()), Some(Err(_))));
        assert!(matches!(read(&[0xff, 0xff, 0xff, 0xff, 1, 0, 0, 0, 1]), Some(Err(_))));
    }
}
