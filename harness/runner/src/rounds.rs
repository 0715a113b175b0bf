//! The order in which a run takes its samples.

use std::collections::HashSet;

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_results::{Config, Status};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use crate::Study;

/// The work of one process: its configuration, and the indices of its queries in the order of their samples.
struct Turn {
    round: u32,
    config: Config,
    queries: Vec<usize>,
}

/// Takes every sample that the run still lacks.
pub fn run_rounds(study: &mut Study, progress: &ProgressBar) -> Result<()> {
    run_together(std::slice::from_mut(study), progress)
}

/// The same for runs that are to be compared. They take turns, so that drift falls evenly on them too.
pub fn run_together(studies: &mut [Study], progress: &ProgressBar) -> Result<()> {
    let turns = alternate(studies.iter().map(missing_turns));
    let executions = |(_, turn): &(usize, Turn)| turn.queries.len() + turn.queries.iter().unique().count();
    progress.set_length(turns.iter().map(executions).sum::<usize>() as u64);
    let mut told = HashSet::new();
    for (index, Turn { round, config, queries }) in turns {
        let study = &mut studies[index];
        let rounds = study.plan().workload.rounds();
        progress.set_message(format!("round {} of {rounds}: {config}", round + 1));
        let mut slot = study.slot(&config, round)?;
        for &query in queries.iter().unique() {
            study.warm_up(&mut slot, query)?;
            progress.inc(1);
        }
        for query in queries {
            let sample = study.measure(&mut slot, query)?;
            // Whether an answer is wrong is only certain at the end.
            if let (Status::Error | Status::Timeout, Some(message)) = (sample.status, sample.message)
                && told.insert((config.engine.clone(), message.clone()))
            {
                // An engine that ended gave its reason last.
                let mut lines = message.lines();
                let cause = lines.next().into_iter().chain(lines.next_back()).join(": ");
                progress.suspend(|| eprintln!("{config} failed on {}: {cause}", sample.query));
            }
            progress.inc(1);
        }
        study.release(&mut slot)?;
    }
    Ok(())
}

/// The first of each list, then the second of each, and so on, with the index of its list.
fn alternate<T>(lists: impl Iterator<Item = Vec<T>>) -> Vec<(usize, T)> {
    let placed =
        lists.enumerate().flat_map(|(list, items)| items.into_iter().map(move |item| (list, item)).enumerate());
    placed.sorted_by_key(|&(place, _)| place).map(|(_, item)| item).collect()
}

/// Each round shuffles the configurations, so that drift falls evenly on them. All take the queries in one shuffled
/// order, so that their first queries, and what each query finds in the engine's caches, compare.
fn missing_turns(study: &Study) -> Vec<Turn> {
    let plan = study.plan();
    let measured = study.run().samples.iter().filter(|sample| !sample.warmup);
    let mut taken = measured.counts_by(|sample| (sample.round, &sample.config, &sample.query));
    let mut random = Pcg64::seed_from_u64(plan.workload.seed);
    let mut turns = Vec::new();
    for round in 0..plan.workload.rounds() {
        let mut order = Vec::new();
        for _ in 0..plan.workload.runs_in(round) {
            let start = order.len();
            order.extend(0..plan.suite.queries.len());
            order[start..].shuffle(&mut random);
        }
        let mut configs = plan.configs.iter().collect_vec();
        configs.shuffle(&mut random);
        for config in configs {
            let mut queries = order.clone();
            queries.retain(|&query| match taken.get_mut(&(round, config, &plan.suite.queries[query].name)) {
                Some(count @ 1..) => {
                    *count -= 1;
                    false
                }
                _ => true,
            });
            turns.extend((!queries.is_empty()).then(|| Turn { round, config: config.clone(), queries }));
        }
    }
    turns
}

#[test]
fn runs_take_turns() {
    let turns = alternate([vec!['a', 'b', 'c'], vec![], vec!['x', 'y']].into_iter());
    assert_eq!(turns, [(0, 'a'), (2, 'x'), (0, 'b'), (2, 'y'), (0, 'c')]);
}
