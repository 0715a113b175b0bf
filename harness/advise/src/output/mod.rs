//! The advice for a terminal, as a report, and as JSON.

mod commands;
mod page;
mod tables;
mod verdict;
mod words;

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use layoutbench_document::terminal;
use layoutbench_results::replace_file;

use crate::Advice;

const STEM: &str = "advice";
/// The queries that a terminal shows.
const SHOWN: usize = 25;

impl Advice {
    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)?)
    }

    /// Writes the HTML, Markdown and JSON files and the scripts, and gives the path of the first.
    pub fn write(&self, folder: &Path) -> Result<PathBuf> {
        let path = |extension| folder.join(STEM).with_extension(extension);
        replace_file(&path("json"), |file| Ok(writeln!(file, "{}", self.json()?)?))?;
        for (name, script) in commands::scripts(self)? {
            replace_file(&folder.join(name), |file| Ok(write!(file, "{script}")?))?;
        }
        page::document(self).write(folder, STEM)?;
        Ok(path("html"))
    }

    pub fn summary(&self) -> String {
        let mut parts =
            vec![terminal::findings(&words::findings(self)), terminal::table(&tables::queries(self, SHOWN))];
        for (introduction, commands) in commands::shell(self) {
            parts.extend([terminal::paragraph(&introduction), terminal::verbatim(&commands)]);
        }
        parts.iter().join("\n\n")
    }
}
