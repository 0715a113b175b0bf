//! Reads the inputs of one kind, many at once, and hands out their rows in order.
//!
//! No row of a small file is handed out before all of it has been decoded, so a damaged one contributes none. A large
//! file is handed out a row group at a time, and damage in it ends the feed.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use indicatif::ProgressBar;
use layoutbench_formats::rewrite::{Fingerprint, Footer, Identity, Kind, Outline, Rewrite, UnfitColumn, format_of};
use layoutbench_formats::rows::Rows;
use layoutbench_formats::with_kind;
use layoutbench_lake::Positions;
use layoutbench_storage::Reader as Source;
use rayon::prelude::*;

use super::merged::{Left, Reason};
use super::options::Options;

/// A task stops at this many inputs, or at this many bytes of rows.
const TASK_INPUTS: usize = 64;
const TASK_MEMORY: usize = 512 << 10;
/// Tasks run in waves of at most this many, which together decode at most [`Options::buffer_size`] bytes.
const WAVE_TASKS: usize = 32;

/// What became of some inputs.
#[derive(Default)]
pub struct Tally {
    pub merged: Vec<usize>,
    pub left: Vec<Left>,
    /// Inputs of other kinds.
    pub strangers: Vec<(Identity, usize)>,
    pub fingerprint: Fingerprint,
    pub unfit_column: Option<UnfitColumn>,
}

impl Tally {
    pub fn absorb(&mut self, other: Self) {
        self.merged.extend(other.merged);
        self.left.extend(other.left);
        self.strangers.extend(other.strangers);
        self.fingerprint += other.fingerprint;
        self.unfit_column = self.unfit_column.take().or(other.unfit_column);
    }

    /// Takes back the merge, once its outputs are deleted.
    pub fn leave_merged(&mut self, reason: &Reason) {
        self.left.extend(self.merged.drain(..).map(|input| Left { input, reason: reason.clone() }));
    }

    fn left(input: usize, error: &anyhow::Error) -> Self {
        Self { left: vec![Left { input, reason: Reason::of(error) }], ..Self::default() }
    }
}

enum Item<'a, K: Kind> {
    Task(&'a [usize]),
    Ready(K::Rows),
    /// A row group of an input that is large or has deletes, and about its size in memory.
    Group {
        input: usize,
        file: Arc<(Source, K::Footer)>,
        group: usize,
        size: usize,
    },
}

/// A large input turned out to be damaged after some of its rows were handed out.
#[derive(Debug, thiserror::Error)]
#[error("an input {1}")]
pub struct DamagedInput(pub usize, pub Reason);

/// The identity that a file has once it is rewritten.
pub fn identity(source: &Source, rewrite: &Rewrite) -> Result<Identity> {
    let outline = with_kind!(format_of(source)?, K => <<K as Kind>::Footer as Footer>::read(source)?.outline());
    Ok(outline.identity.under(rewrite))
}

/// What a task turns into.
type Outcome<'a, K> = (Vec<Item<'a, K>>, Tally);

pub struct Feed<'a, K: Kind> {
    reader: Reader<'a, K>,
    progress: &'a ProgressBar,
    queue: VecDeque<Item<'a, K>>,
    tally: Tally,
}

impl<'a, K: Kind> Feed<'a, K> {
    /// Reads those of `paths` that are at the positions `inputs`.
    pub fn new(
        paths: &'a [PathBuf],
        options: &'a Options,
        progress: &'a ProgressBar,
        (kind, identity): (&'a K, Identity),
        inputs: &'a [usize],
    ) -> Self {
        let queue = inputs.chunks(TASK_INPUTS).map(Item::Task).collect();
        Self { reader: Reader { paths, options, kind, identity }, progress, queue, tally: Tally::default() }
    }

    pub fn into_tally(self) -> Tally {
        self.tally
    }

    fn advance(&mut self) -> Result<Option<K::Rows>> {
        while let Some(item) = self.queue.pop_front() {
            if let Item::Ready(rows) = item {
                return Ok(Some(rows));
            }
            self.queue.push_front(item);
            self.run_tasks()?;
        }
        Ok(None)
    }

    /// Runs the tasks at the front of the queue, and puts what they give in their place.
    fn run_tasks(&mut self) -> Result<()> {
        let front: Vec<_> = self.queue.drain(..self.queue.len().min(WAVE_TASKS)).collect();
        // The first task has its own half, so that it always gets on.
        let budgets = [self.reader.large_input(); 2].map(AtomicUsize::new);
        let run = |(place, item): (usize, _)| match item {
            Item::Task(inputs) => (place, self.reader.run(inputs, &budgets[place.min(1)])),
            Item::Group { input, file, group, size } if place == 0 || spend(&budgets[1], size) => {
                (place, self.reader.read_group(input, &file, group))
            }
            other => (place, Ok((vec![other], Tally::default()))),
        };
        // A bridge starts them in order, so the budget goes to the rows that are needed first.
        let mut outcomes: Vec<_> = front.into_iter().enumerate().par_bridge().map(run).collect();
        outcomes.sort_unstable_by_key(|&(place, _)| place);
        outcomes.into_iter().rev().try_for_each(|(_, outcome)| outcome.map(|outcome| self.requeue(outcome)))
    }

    fn requeue(&mut self, (items, tally): Outcome<'a, K>) {
        items.into_iter().rev().for_each(|item| self.queue.push_front(item));
        self.progress.inc((tally.merged.len() + tally.left.len()) as u64);
        self.tally.absorb(tally);
    }
}

impl<K: Kind> Iterator for Feed<'_, K> {
    type Item = Result<K::Rows>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

struct Reader<'a, K> {
    paths: &'a [PathBuf],
    options: &'a Options,
    kind: &'a K,
    identity: Identity,
}

enum Opened<F> {
    Member(Source, F, Outline),
    Stranger(Identity),
}

impl<'a, K: Kind> Reader<'a, K> {
    /// The most that an input may take in memory, to be decoded whole.
    fn large_input(&self) -> usize {
        self.options.buffer_size / 2
    }

    /// Decodes the first of `inputs` into one piece, and makes new tasks of the rest.
    fn run(&self, inputs: &'a [usize], budget: &AtomicUsize) -> Result<Outcome<'a, K>> {
        let (mut rows, mut tally, mut large) = (self.kind.no_rows(), Tally::default(), Vec::new());
        let mut done = 0;
        while done < inputs.len() && large.is_empty() && K::memory(&rows) < TASK_MEMORY {
            let input = inputs[done];
            match self.open(input) {
                Err(error) => tally.absorb(Tally::left(input, &error)),
                Ok(Opened::Stranger(identity)) => tally.strangers.push((identity, input)),
                Ok(Opened::Member(source, footer, outline))
                    if outline.decoded_size > self.large_input() || self.deleted(input).is_some() =>
                {
                    let (file, size) = (Arc::new((source, footer)), outline.decoded_size / outline.groups.max(1));
                    large.extend((0..outline.groups).map(|group| Item::Group {
                        input,
                        file: file.clone(),
                        group,
                        size,
                    }));
                    tally.merged.push(input);
                }
                Ok(Opened::Member(.., outline)) if !spend(budget, outline.decoded_size) => break,
                Ok(Opened::Member(source, footer, outline)) => {
                    let read = |group| self.kind.read(&source, &footer, group, &mut rows);
                    if let Err(error) = (0..outline.groups).try_for_each(read) {
                        // The piece now holds part of a damaged file, so the inputs before it are read again.
                        let tasks = vec![Item::Task(&inputs[..done]), Item::Task(&inputs[done + 1..])];
                        return Ok((tasks, Tally::left(input, &error)));
                    }
                    tally.merged.push(input);
                }
            }
            done += 1;
        }
        let mut items = Vec::new();
        if rows.count() > 0 {
            let rows = self.kind.seal(rows)?;
            tally.fingerprint = self.fingerprint(&rows)?;
            items.push(Item::Ready(rows));
        }
        items.extend(large);
        let task_inputs = if done == 0 { inputs.len().max(1) } else { done };
        items.extend(inputs[done..].chunks(task_inputs).map(Item::Task));
        Ok((items, tally))
    }

    fn read_group(&self, input: usize, (source, footer): &(Source, K::Footer), group: usize) -> Result<Outcome<'a, K>> {
        let rows = match self.deleted(input) {
            Some(deleted) => self.kind.read_live(source, footer, group, &|row| deleted.contains(row)),
            None => self.kind.read_group(source, footer, group),
        };
        let rows = rows.map_err(|error| DamagedInput(input, Reason::of(&error)))?;
        if rows.count() == 0 {
            return Ok(Outcome::default());
        }
        let tally = Tally { fingerprint: self.fingerprint(&rows)?, ..Tally::default() };
        Ok((vec![Item::Ready(rows)], tally))
    }

    fn deleted(&self, input: usize) -> Option<&Positions> {
        self.options.deleted.get(&self.paths[input])
    }

    fn open(&self, input: usize) -> Result<Opened<K::Footer>> {
        let source = Source::open(&self.paths[input])?;
        if format_of(&source)? != K::FORMAT {
            return identity(&source, &self.options.rewrite).map(Opened::Stranger);
        }
        let footer = K::Footer::read(&source)?;
        let outline = footer.outline();
        let identity = outline.identity.under(&self.options.rewrite);
        Ok(if self.identity.admits(&identity) {
            Opened::Member(source, footer, outline)
        } else {
            Opened::Stranger(identity)
        })
    }

    fn fingerprint(&self, rows: &K::Rows) -> Result<Fingerprint> {
        if self.options.fingerprint { self.kind.fingerprint(rows) } else { Ok(Fingerprint::default()) }
    }
}

fn spend(budget: &AtomicUsize, bytes: usize) -> bool {
    budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)).is_ok()
}
