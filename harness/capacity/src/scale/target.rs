//! The data to predict for.

use anyhow::Result;
use indexmap::IndexMap;
use layoutbench_consolidate::Options;
use layoutbench_generate::check_layout;
use layoutbench_results::Run;
use layoutbench_runner::Plan;
use serde::{Deserialize, Serialize};

use crate::planner::Planner;

/// What is known of the data to predict for without making it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub scale: f64,
    /// By table, from the dataset's own formulas: a small table may not grow at all, and a large one may jump.
    pub rows: IndexMap<String, f64>,
    /// By layout and table, where a file ends at a size.
    pub file_sizes: IndexMap<String, IndexMap<String, u64>>,
}

impl Target {
    /// From the runs at the two largest scales.
    pub fn new(scale: f64, [before, last]: [&Run; 2], planner: &Planner) -> Result<Self> {
        let largest = last.record.workload.scale;
        let measured = planner.plan_at(largest)?;
        // A user's own data has no scale above its own.
        let wanted = planner.plan_at(scale).ok();
        let rows_in = |run: &Run, table: &String| Some(run.record.layouts.first()?.1.tables.get(table)?.rows as f64);
        let rows = |table: &String| {
            let growth = match &wanted {
                // A dataset's counts are estimates, so only their growth is taken from them.
                Some(wanted) => estimate(wanted, table)? / estimate(&measured, table)?,
                None if rows_in(before, table) < rows_in(last, table) => scale / largest,
                None => 1.0,
            };
            Some((table.clone(), rows_in(last, table)? * growth))
        };
        Ok(Self { scale, rows: measured.tables.iter().filter_map(rows).collect(), file_sizes: file_sizes(&measured)? })
    }

    pub fn file_size(&self, layout: &str, table: &str) -> Option<u64> {
        self.file_sizes.get(layout)?.get(table).copied()
    }
}

fn estimate(plan: &Plan, name: &str) -> Option<f64> {
    Some(plan.source().tables().iter().find(|table| table.name == name)?.rows.max(1) as f64)
}

fn file_sizes(plan: &Plan) -> Result<IndexMap<String, IndexMap<String, u64>>> {
    let mut all = IndexMap::new();
    for (name, layout) in &plan.workload.layouts {
        let merged = layout
            .consolidates
            .as_ref()
            .map(|_| layout.file_size.map_or(Options::default().target_size, |size| size.0));
        let tables = plan.tables.iter().zip(check_layout(plan.source(), &plan.tables, layout)?);
        let sizes =
            tables.filter_map(|(table, own)| Some((table.clone(), merged.or(own.file_size.map(|size| size.0))?)));
        all.insert(name.clone(), sizes.collect());
    }
    Ok(all)
}
