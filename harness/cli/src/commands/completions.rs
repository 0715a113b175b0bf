use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::Stdout;
use crate::{Cli, Ending};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  layoutbench completions bash > ~/.local/share/bash-completion/completions/layoutbench"
)]
pub struct Args {
    /// The shell that is to read it
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "layoutbench", &mut script);
        Stdout::default().write_all(&script)?;
        Ok(Ending::Success)
    }
}
