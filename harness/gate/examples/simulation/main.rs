//! Runs the experiment and its statistics on simulated machines, and fails if a target is missed.
//!
//! `simulation gate SAME_BUILD.csv` gives the gate's error rates, and `simulation coverage SAME_BUILD.csv ORDERS.csv`
//! how often all of a run's intervals hold. Each prints its table in `docs/internals/statistics.md`.

mod coverage;
mod gate;
mod gate_methods;
mod noise;

use std::path::Path;

use anyhow::{Result, bail};

const SEED: u64 = 1;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["gate", processes] => gate::table(&noise::Trace::read(Path::new(processes))?, SEED),
        ["coverage", processes, rounds] => {
            coverage::table(&noise::Trace::read(Path::new(processes))?, Path::new(rounds), SEED)
        }
        _ => bail!("usage: simulation gate SAME_BUILD.csv, or simulation coverage SAME_BUILD.csv ORDERS.csv"),
    }
}
