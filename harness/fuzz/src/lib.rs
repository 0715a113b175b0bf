//! Fuzz targets for the parsers that layoutbench has of its own. `scripts/fuzz` runs them under libFuzzer.
//!
//! A target returns an error if the parser refuses the input, and panics if it finds a fault: a value that another
//! library reads differently, or that changes when it is written and read again.

mod csv;
mod json;
mod orc;
mod parquet;
mod sample;
mod text_file;
mod texts;

use anyhow::Result;

/// A few bytes can rightly stand for billions of values. Inputs that declare more than this are passed over.
const MOST_VALUES: usize = 10_000;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]) -> Result<()>,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 5] = [
    Target { name: "parquet", run: parquet::run, seeds: parquet::seeds },
    Target { name: "orc", run: orc::run, seeds: orc::seeds },
    Target { name: "csv", run: csv::run, seeds: csv::seeds },
    Target { name: "json", run: json::run, seeds: json::seeds },
    Target { name: "texts", run: texts::run, seeds: texts::seeds },
];

/// The one of `choices` that the input's first byte picks, and the rest of the input.
fn choose<'c, 'i, T>(choices: &'c [T], input: &'i [u8]) -> (&'c T, &'i [u8]) {
    input
        .split_first()
        .map_or((&choices[0], input), |(first, rest)| (&choices[usize::from(*first) % choices.len()], rest))
}

/// The input from which [`choose`] gives the choice at `position`, and `text`.
fn choosing(position: usize, text: &str) -> Vec<u8> {
    [&[position as u8], text.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_seed_is_accepted_and_shows_no_fault() {
        for target in &super::TARGETS {
            for (number, seed) in (target.seeds)().iter().enumerate() {
                (target.run)(seed).unwrap_or_else(|error| panic!("seed {number} of {}: {error:#}", target.name));
            }
        }
    }
}
