//! What to run, with the words that introduce it.

use anyhow::{Context, Result};
use itertools::Itertools;
use layoutbench_document::{Block, name, terminal};

use super::words::names;
use crate::advice::{Advice, TableAdvice, Verdict};

/// Each introduction with its lines.
pub fn shell(advice: &Advice) -> Vec<(String, String)> {
    let in_place = "To apply it in place, run this, which is also apply.sh beside the report. The table's writers go on \
                    as they are. Later, nightly.sh merges their new small files into this layout:";
    let second = "For the second answer, run this instead, and change the writers before they add files:";
    let all = [
        (left_out(advice).into_iter().chain([in_place.to_owned()]).join(" "), &advice.in_place_commands[..]),
        (before_copy(advice), &advice.commands),
        (second.to_owned(), advice.repartitioning.as_ref().map_or(&[], |it| &it.commands)),
    ];
    all.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(words, lines)| (words, lines.join("\n"))).collect()
}

/// Says which tables the commands in place cannot change.
fn left_out(advice: &Advice) -> Option<String> {
    (!advice.not_in_place.is_empty()).then(|| {
        format!(
            "The gain includes {}, which the commands in place leave out: they cannot change a single file, text, or \
             a table that only its catalog or its own system may commit to. For those, use the copy or the report's \
             statements.",
            names(&advice.not_in_place)
        )
    })
}

/// The shell scripts, by their file names. They pass their arguments on to each command.
pub fn scripts(advice: &Advice) -> Result<[(&'static str, String); 2]> {
    let nothing = match advice.verdict {
        Verdict::Undecided => "The advice is undecided, so no table is changed. Its report says what would settle it.",
        _ => "The advice changes no table in place.",
    };
    let note = left_out(advice)
        .as_deref()
        .map(terminal::paragraph)
        .or(advice.in_place_commands.is_empty().then(|| nothing.to_owned()));
    let note = note.as_deref().map(shlex::try_quote).transpose().context("a name cannot be written in a shell")?;
    let note = note.as_deref();
    Ok([
        ("apply.sh", script("Rewrites the tables in place, as advised", &advice.in_place_commands, note)),
        ("nightly.sh", script("Merges new small files into the advised layout", &advice.nightly_commands, note)),
    ])
}

fn script(purpose: &str, commands: &[String], quoted_note: Option<&str>) -> String {
    let mut lines: Vec<_> = commands.iter().map(|command| format!("{command} \"$@\" || status=$?")).collect();
    lines.extend(quoted_note.map(|note| format!("printf '%s\\n' {note} >&2")));
    let start = "# A table that fails does not hold up the others.\ntrap 'exit 130' INT TERM\nstatus=0";
    format!("#!/bin/sh\n# {purpose}. Pass --dry-run to see the plan.\n{start}\n{}\nexit $status\n", lines.join("\n"))
}

fn before_copy(advice: &Advice) -> String {
    let is_kept = |table: &&TableAdvice| table.chosen.is_none() && !table.is_converted;
    let kept = names(advice.tables.iter().filter(is_kept).map(|table| &table.name));
    let rest = if kept.is_empty() { String::new() } else { format!(" Go on using your own {kept} beside it.") };
    let deed = if advice.verdict == Verdict::Rewrite { "writes the layout" } else { "only converts to plain Parquet," };
    let has_statements = advice.tables.iter().any(|table| !table.statements.is_empty());
    let own = if has_statements { " The report also has the statements for Spark and Trino." } else { "" };
    let start = if advice.in_place_commands.is_empty() { "This" } else { "Or this" };
    format!(
        "{start} {deed} in a new folder, and changes none of your files. Point your readers there when it is done.{rest}{own}"
    )
}

/// For each table and system, folded away.
pub fn statements(advice: &Advice) -> Vec<Block> {
    let all = advice.tables.iter().flat_map(|table| table.statements.iter().map(move |statement| (table, statement)));
    all.map(|(table, statement)| {
        let code = Block::Code { language: "sql", text: statement.sql.clone() };
        let blocks = [code].into_iter().chain(statement.note.clone().map(Block::Note)).collect();
        Block::details(format!("The statement for {} in {}", name(&table.name), statement.system), blocks)
    })
    .collect()
}
