//! The one shape of an error: what failed, its causes, and the remedy.

use std::fmt::Display;

use anyhow::{Error, anyhow};
use itertools::Itertools;

/// The causes from the outermost in, without those that a library's message has quoted already.
pub fn describe(error: &Error) -> String {
    let once = |outer: String, inner: String| if outer.ends_with(&inner) { Ok(outer) } else { Err((outer, inner)) };
    error.chain().map(ToString::to_string).coalesce(once).join(": ")
}

/// Adds a line on what became of the work.
pub fn with_note(error: &Error, note: impl Display) -> Error {
    anyhow!("{}\nnote: {note}", describe(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_said_once() {
        let error = anyhow!("no such file").context("opening a: no such file").context("table a").context("table a");
        assert_eq!(describe(&with_note(&error, "resume")), "table a: opening a: no such file\nnote: resume");
    }
}
