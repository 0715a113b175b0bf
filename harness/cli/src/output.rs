//! Results on standard output, as text or as JSON.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::progress;

/// Of the documents that have no version of their own.
pub const JSON_VERSION: u32 = 1;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// The flag of every command that has a result.
#[derive(clap::Args, Clone, Copy)]
pub struct Output {
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
}

impl Output {
    pub fn print(self, text: impl Display, json: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.json { print(json()?.trim_end()) } else { print(text) }
    }

    /// Prints a result, and the path of its report's `page`.
    pub fn print_report(self, text: &str, json: impl FnOnce() -> Result<String>, page: &Path) -> Result<()> {
        let pointer = format!("Report: {}", page.display());
        if self.json {
            progress::say(&pointer);
        }
        self.print(format_args!("{}\n\n{pointer}", text.trim_end()), json)
    }
}

pub fn print(text: impl Display) -> Result<()> {
    Stdout::default().write_all(format!("{text}\n").as_bytes()).context("cannot write to standard output")
}

/// The keys of `figures` as a JSON document, after `version`.
pub fn versioned(figures: impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        figures: T,
    }

    Ok(serde_json::to_string_pretty(&Versioned { version: JSON_VERSION, figures })?)
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(120);
    table.set_header(header).add_rows(rows);
    table
}

/// Whether a reader such as `head` has seen enough. A broken pipe to an engine or a server is another matter.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

/// Standard output that notes when it is closed.
#[derive(Default)]
pub struct Stdout {
    /// Cleared at the first write.
    pub progress: Option<ProgressBar>,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(progress) = self.progress.take() {
            progress.finish_and_clear();
        }
        io::stdout().write(bytes).inspect_err(note_closing)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(note_closing)
    }
}

fn note_closing(error: &io::Error) {
    IS_CLOSED.fetch_or(error.kind() == ErrorKind::BrokenPipe, Ordering::Relaxed);
}
