//! Engine processes for untimed second queries, which must leave no trace in the caches of the measured ones.

use std::cell::RefCell;

use anyhow::Result;
use indexmap::IndexMap;
use layoutbench_answers::Answer;
use layoutbench_layouts::LayoutData;
use layoutbench_results::Config;
use layoutbench_session::unless_fault;

use crate::Plan;
use crate::loaded::Loaded;
use crate::served::{self, Served};

/// One for each of the two answers that are held against each other.
const MOST_KEPT: usize = 2;

/// A JVM takes long to start, so the latest are kept for the next query, paused.
#[derive(Default)]
pub struct Spares(RefCell<IndexMap<Config, Served>>);

impl Spares {
    /// `None` if the engine fails.
    pub fn ask(
        &self,
        plan: &Plan,
        loaded: &Loaded,
        layout: &LayoutData,
        config: &Config,
        sql: &str,
    ) -> Result<Option<Answer>> {
        let mut kept = self.0.borrow_mut();
        let started = match kept.shift_remove(config) {
            Some(session) => Some(session),
            None => {
                if kept.len() == MOST_KEPT {
                    kept.shift_remove_index(0);
                }
                unless_fault(served::start(plan, loaded, layout, config))?
            }
        };
        let Some(mut session) = started else { return Ok(None) };
        let answer = unless_fault(session.answer(sql))?;
        if !session.is_broken() {
            let pids = session.local_processes();
            session.process.pause(pids);
            kept.insert(config.clone(), session);
        }
        Ok(answer)
    }

    pub fn end(&mut self) {
        self.0.get_mut().clear();
    }
}
