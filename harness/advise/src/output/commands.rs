//! What to run, with the words that introduce it.

use layoutbench_document::{Block, name};

use super::words::names;
use crate::advice::{Advice, TableAdvice, Verdict};

/// Each introduction with its lines.
pub fn shell(advice: &Advice) -> Vec<(String, String)> {
    let in_place = "To apply it in place, run this, which is also apply.sh beside the report. The table's writers go on \
                    as they are. Later, run it on each new partition with --partition:";
    let second = "For the second answer, run this instead, and change the writers before they add files:";
    let all = [
        (in_place.to_owned(), &advice.in_place_commands[..]),
        (before_copy(advice), &advice.commands),
        (second.to_owned(), advice.repartitioning.as_ref().map_or(&[], |it| &it.commands)),
    ];
    all.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(words, lines)| (words, lines.join("\n"))).collect()
}

/// A shell script that applies the advice in place, and passes its arguments on to each command.
pub fn script(advice: &Advice) -> String {
    let mut lines: Vec<_> = advice.in_place_commands.iter().map(|command| format!("{command} \"$@\"")).collect();
    if lines.is_empty() {
        lines.push("echo 'The advice changes no table in place.'".into());
    }
    format!(
        "#!/bin/sh\n# Applies the advice in place. Pass --dry-run to see the plan, or --partition for new data.\nset -e\n{}\n",
        lines.join("\n")
    )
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
