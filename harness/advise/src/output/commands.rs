//! What to run, with the words that introduce it.

use layoutbench_document::{Block, name};

use super::words::names;
use crate::advice::{Advice, TableAdvice, Verdict};

/// Each introduction with its lines.
pub fn shell(advice: &Advice) -> Vec<(String, String)> {
    let in_place = "To apply it in place, run this, which is also apply.sh beside the report. The table's writers go on \
                    as they are. Later, nightly.sh merges their new small files into this layout:";
    let second = "For the second answer, run this instead, and change the writers before they add files:";
    let all = [
        (in_place.to_owned(), &advice.in_place_commands[..]),
        (before_copy(advice), &advice.commands),
        (second.to_owned(), advice.repartitioning.as_ref().map_or(&[], |it| &it.commands)),
    ];
    all.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(words, lines)| (words, lines.join("\n"))).collect()
}

/// The shell scripts, by their file names. They pass their arguments on to each command.
pub fn scripts(advice: &Advice) -> [(&'static str, String); 2] {
    [
        ("apply.sh", script("Rewrites the tables in place, as advised", &advice.in_place_commands)),
        ("nightly.sh", script("Merges new small files into the advised layout", &advice.nightly_commands)),
    ]
}

fn script(purpose: &str, commands: &[String]) -> String {
    let mut lines: Vec<_> = commands.iter().map(|command| format!("{command} \"$@\" || status=$?")).collect();
    if lines.is_empty() {
        lines.push("echo 'The advice changes no table in place.'".into());
    }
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
