//! Whole runs on small tables, whose rows are counted by the Arrow reader rather than by the merge's own.

mod copies;
mod failures;
mod meddling;
mod names;
mod ownership;
mod planning;
mod rewriting;
mod sorted_buckets;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use indicatif::ProgressBar;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::checkpoint::{Checkpoint, PASS, Step};
use crate::in_place::consolidate_with;
use crate::{NoteKind, Options, Summary};

/// A table `t` of one column, `id`, alone in a temporary folder.
struct Fixture {
    folder: TempDir,
    options: Options,
}

impl Fixture {
    /// Each file gets the next two ids.
    fn with(files: &[&str]) -> Self {
        let fixture = Self { folder: tempfile::tempdir().unwrap(), options: Options::default() };
        for (id, file) in (0..).step_by(2).zip(files) {
            fixture.write(file, id..id + 2);
        }
        fixture
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join("t").join(relative).components().collect()
    }

    fn write(&self, relative: &str, ids: Range<i64>) {
        self.write_bytes(relative, &parquet(ids));
    }

    fn write_bytes(&self, relative: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    fn run_with(&self, checkpoint: Checkpoint) -> Result<Summary> {
        consolidate_with(&self.path(""), &self.options, &ProgressBar::hidden(), checkpoint)
    }

    fn run(&self) -> Summary {
        self.run_with(PASS).unwrap()
    }

    fn error(&self) -> String {
        format!("{:#}", self.run_with(PASS).unwrap_err())
    }

    /// Runs, and calls `meddle` when `step` has been done for the first time.
    fn run_meddling(&self, step: Step, meddle: impl FnOnce() + Send) -> Result<Summary> {
        let meddle = Mutex::new(Some(meddle));
        let result = self.run_with(&|done| {
            let due = meddle.lock().unwrap().take_if(|_| done == step);
            due.into_iter().for_each(|meddle| meddle());
            Ok(())
        });
        assert!(meddle.into_inner().unwrap().is_none(), "{step:?} was not reached");
        result
    }

    /// Leaves what a kill after `step` would: every thread stops at its next step.
    fn kill_after(&self, step: Step) {
        let dead = AtomicBool::new(false);
        let run = || {
            self.run_with(&|done| {
                if dead.fetch_or(done == step, Ordering::SeqCst) || done == step { kill() } else { Ok(()) }
            })
        };
        assert!(survive(run).is_none(), "{step:?} was not reached");
    }

    /// The ids that a reader finds.
    fn ids(&self) -> Vec<i64> {
        ids_in(&self.path(""))
    }

    fn names(&self, relative: &str) -> Vec<String> {
        names_in(&self.path(relative))
    }

    /// Every file in the table, with its content.
    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = WalkDir::new(self.path("")).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap())).collect()
    }

    #[track_caller]
    fn assert_no_work_left(&self) {
        assert_eq!(names_in(self.folder.path()), ["t"]);
    }
}

/// Unwinding skips the handling of errors, as a kill does.
fn kill() -> ! {
    std::panic::resume_unwind(Box::new(Step::Deleted))
}

/// `None` if `run` was killed.
fn survive<T>(run: impl FnOnce() -> T) -> Option<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Err(payload) if !payload.is::<Step>() => std::panic::resume_unwind(payload),
        result => result.ok(),
    }
}

fn parquet(ids: Range<i64>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as _)]).unwrap();
    encode(&batch, WriterProperties::builder())
}

fn encode(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// In order, from every visible file that is Parquet.
fn ids_in(path: &Path) -> Vec<i64> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '_']);
    let files = WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_visible).map(Result::unwrap);
    let readers =
        files.filter_map(|file| ParquetRecordBatchReaderBuilder::try_new(File::open(file.path()).unwrap()).ok());
    let batches = readers.flat_map(|reader| reader.build().unwrap()).map(Result::unwrap);
    let mut ids: Vec<_> =
        batches.flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).collect();
    ids.sort_unstable();
    ids
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    itertools::sorted(names).collect()
}

fn upto(end: i64) -> Vec<i64> {
    (0..end).collect()
}

/// Each note's kind and the last part of its path.
fn notes(summary: &Summary) -> Vec<(NoteKind, &str)> {
    summary.notes.iter().map(|note| (note.kind, note.path.file_name().unwrap().to_str().unwrap())).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
