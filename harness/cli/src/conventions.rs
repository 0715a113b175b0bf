//! Tests that all commands agree with each other, as `docs/commands.md` says they do.

use clap::{Arg, ArgAction, Command, CommandFactory, Parser};
use itertools::Itertools;
use layoutbench_spec::Ingest;

use crate::Cli;

/// The width at which help is wrapped outside a terminal. A wrapped example cannot be pasted.
const HELP_WIDTH: usize = 100;

/// Each command and subcommand, with the words that call it.
fn commands() -> Vec<(String, Command)> {
    let (mut all, mut pending) = (Vec::new(), vec![("layoutbench".to_owned(), Cli::command())]);
    while let Some((path, command)) = pending.pop() {
        pending.extend(command.get_subcommands().map(|child| (format!("{path} {}", child.get_name()), child.clone())));
        all.push((path, command));
    }
    all
}

fn arguments() -> Vec<(String, Arg)> {
    let of = |(path, command): (String, Command)| {
        command.get_arguments().map(|argument| (path.clone(), argument.clone())).collect_vec()
    };
    commands().into_iter().flat_map(of).collect()
}

fn value_name(argument: &Arg) -> String {
    argument.get_value_names().unwrap_or_default().iter().join(" ")
}

#[test]
fn every_help_has_examples_that_parse() {
    Cli::command().debug_assert();
    for (path, command) in commands() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let (_, examples) = help.split_once("Examples:\n").unwrap_or_else(|| panic!("`{path}` has no examples"));
        assert!(examples.lines().all(|line| line.chars().count() <= HELP_WIDTH), "{path}: break the line with a \\");
        let mut calls = Vec::new();
        for line in examples.replace("\\\n", "").lines() {
            // A shell puts several paths in a pattern's place.
            let words = shlex::split(&line.replace("/*", "/a b")).unwrap();
            let parts = words.split(|word| ["&&", "|", ">"].contains(&word.as_str()));
            calls.extend(parts.filter(|part| part[0] == "layoutbench").map(<[_]>::to_vec));
        }
        assert!(calls.iter().any(|call| call.join(" ").starts_with(&path)), "no example calls `{path}`");
        for call in calls {
            Cli::try_parse_from(&call).unwrap_or_else(|error| panic!("{call:?}: {error}"));
        }
    }
}

#[test]
fn every_argument_is_described() {
    for (path, argument) in arguments() {
        assert!(argument.get_help().is_some(), "{path}: {}", argument.get_id());
    }
}

#[test]
fn a_flag_is_the_same_in_every_command() {
    let flags = arguments().into_iter().filter_map(|(_, it)| Some((it.get_long()?.to_owned(), it)));
    for (flag, uses) in flags.into_group_map() {
        let shapes = uses.iter().map(|it| (value_name(it), it.get_value_delimiter(), it.get_value_parser().type_id()));
        assert!(shapes.into_iter().all_equal(), "--{flag} takes different values");

        let lead = |argument: &Arg| {
            argument.get_help().unwrap().to_string().split([':', '.', ',', '[']).next().unwrap().trim().to_owned()
        };
        let leads = uses.iter().map(lead).unique().collect_vec();
        assert!(leads.len() == 1 || flag == "out", "--{flag} is described as {leads:?}");

        let defaults = uses.iter().map(Arg::get_default_values).filter(|values| !values.is_empty());
        assert!(defaults.into_iter().all_equal(), "--{flag} has different defaults");
    }
}

#[test]
fn flags_still_answer_to_their_released_names() {
    for (line, flag) in
        [("purge t --older-than 1d --key day", "date_key"), ("replay t --brokers b --topic t --key day", "key_column")]
    {
        let matches = Cli::command().try_get_matches_from(format!("layoutbench {line}").split(' ')).unwrap();
        let (_, command) = matches.subcommand().unwrap();
        assert_eq!(command.get_one::<String>(flag).unwrap(), "day");
    }
}

#[test]
fn units_are_read_alike_and_their_errors_show_how() {
    for (path, argument) in arguments() {
        let (good, remedy) = match (value_name(&argument).as_str(), argument.get_long()) {
            ("SIZE", _) => (["64MiB", "1.5 GB"], "64MiB"),
            ("TIME" | "AGE", _) => (["90s", "1h 30min"], "90d"),
            ("PERCENT", _) => (["5%", "5"], "percentage"),
            (_, Some("scale")) => (["0.1", "10"], "above 0"),
            _ => continue,
        };
        let alone = Command::new("alone").arg(Arg::new("value").value_parser(argument.get_value_parser().clone()));
        let parse = |text| alone.clone().try_get_matches_from(["alone", text]);
        let place = format!("{path}: {}", argument.get_id());
        assert!(good.into_iter().all(|text| parse(text).is_ok()), "{place}");
        assert!(parse("much").unwrap_err().to_string().contains(remedy), "{place}");
    }
}

#[test]
fn lists_have_plural_value_names() {
    for (path, argument) in arguments().into_iter().filter(|(_, it)| it.get_value_delimiter().is_some()) {
        assert!(
            ["NAMES", "KEYS", "COLUMNS", "WEIGHTS"].contains(&value_name(&argument).as_str()),
            "{path}: {}",
            argument.get_id()
        );
    }
}

#[test]
fn only_commands_without_figures_lack_json() {
    let is_json = |it: &Arg| it.get_long() == Some("json") && matches!(it.get_action(), ArgAction::SetTrue);
    let lacking = commands().into_iter().filter(|(_, command)| !command.get_arguments().any(is_json));
    let names = lacking.map(|(_, command)| command.get_name().to_owned()).sorted().collect_vec();
    assert_eq!(names, ["completions", "export-tpcds", "init", "install", "layoutbench", "purge", "schema", "serve"]);
}

#[test]
fn flags_have_the_defaults_of_workloads_and_of_the_library() {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        ingest: Ingest,
        #[command(flatten)]
        scope: crate::commands::Scope,
    }

    let Flags { ingest, scope } = Flags::parse_from(["flags"]);
    assert_eq!(ingest, Ingest::default());
    assert_eq!(scope.options().target_size, layoutbench_consolidate::Options::default().target_size);
}
