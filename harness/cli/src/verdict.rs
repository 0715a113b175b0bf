//! What `gate` and `compare` share: the flags that say what a change is, and how a comparison ends.

use std::path::Path;

use anyhow::{Result, ensure};
use layoutbench_gate::{Comparison, Conclusion};
use layoutbench_results::change::{Design, Rules};
use layoutbench_spec::parse_percentage;

use crate::Ending;
use crate::output::Output;

#[derive(clap::Args)]
pub struct RuleArgs {
    /// A smaller change is none, however certain it is [default: 3%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    threshold: Option<f64>,
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    resolution: Option<f64>,
}

/// Describes `--resolution`, whose default differs between the commands.
pub fn describe_resolution(flag: clap::Arg, default: &str) -> clap::Arg {
    flag.help(format!(
        "The change that \"unchanged\" must rule out in a query, and half of it in the suite \
         [default: {default}]"
    ))
}

impl RuleArgs {
    pub fn rules(&self, design: Design) -> Result<Rules> {
        let rules = Rules::new(self.threshold.unwrap_or(Rules::DEFAULT_THRESHOLD), design);
        let resolution = self.resolution.unwrap_or(rules.resolution);
        ensure!(
            resolution > rules.threshold,
            "--resolution must be above --threshold: raise the one or lower the other"
        );
        ensure!(
            !matches!(design, Design::Fixed { drift } if drift >= resolution / 2.0),
            "nothing can pass unless --resolution is over twice --drift: raise the one or lower the other"
        );
        Ok(Rules { resolution, ..rules })
    }
}

/// Writes the comparison's files into `folder`, and prints its verdict.
pub fn conclude(comparison: &Comparison, folder: &Path, output: Output) -> Result<Ending> {
    comparison.write(folder)?;
    let page = folder.join(comparison.stem()).with_extension("html");
    output.print_report(&comparison.summary(), || Ok(serde_json::to_string_pretty(comparison)?), &page)?;
    Ok(match comparison.verdict {
        Conclusion::Pass => Ending::Success,
        Conclusion::Fail => Ending::Finding,
        Conclusion::Undecided => Ending::Undecided,
    })
}
