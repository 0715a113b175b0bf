//! The process behind an engine, and what it takes to have one.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use layoutbench_spec::{EngineOptions, Format};

use crate::profile::{self, Profile};
use crate::python::{self, Environment};

/// The adapter that is this binary itself.
pub(crate) const EMBEDDED: &str = "embedded";

/// A built-in engine, as `layoutbench engines` lists it.
pub struct Listed {
    pub name: &'static str,
    pub description: String,
    pub formats: Vec<Format>,
    /// False until `install` has set its client up.
    pub installed: bool,
    /// The option that a workload must give it.
    pub needs: Option<&'static str>,
}

pub fn list() -> Result<Vec<Listed>> {
    let listed = profile::names().into_iter().map(|name| {
        let profile = Profile::built_in(name)?;
        let installed = environment(&profile)?.is_none_or(|environment| environment.is_installed());
        let needs = if profile.adapter.is_none() { Some("command") } else { profile.path.as_ref().map(|_| "path") };
        Ok(Listed { name, description: profile.description, formats: profile.formats, installed, needs })
    });
    listed.collect()
}

/// Sets up the client of the built-in engine `name` with `python`. Returns false if there was nothing to do.
pub fn install(name: &str, python: &str) -> Result<bool> {
    environment(&Profile::built_in(name)?)?.map_or(Ok(false), |environment| environment.install(python))
}

fn environment(profile: &Profile) -> Result<Option<Environment>> {
    profile.adapter.as_deref().map_or(Ok(None), Environment::of)
}

pub(crate) fn command(profile: &Profile, options: &EngineOptions) -> Result<Command> {
    if let Some((program, arguments)) = options.command.split_first() {
        let mut command = Command::new(program);
        command.args(arguments);
        return Ok(command);
    }
    let adapter = profile.adapter.as_deref().context("the profile has no adapter, so the engine needs a `command`")?;
    if adapter == EMBEDDED {
        let mut command = Command::new(std::env::current_exe().context("cannot find this program's own file")?);
        command.arg("serve");
        return Ok(command);
    }
    if let Some(what) = &profile.path {
        let path =
            options.path.as_ref().with_context(|| format!("{} needs the option `path`: {what}", profile.name))?;
        // A bare name is looked up in PATH, and Java expands a star.
        let may_exist = !path.contains('/') || Path::new(path.trim_end_matches('*')).exists();
        ensure!(may_exist, "{path} does not exist, and `path` must name {what}");
    }
    ensure!(python::has_adapter(adapter), "the profile {} names no known adapter: `{adapter}`", profile.name);
    let mut command = script(profile, options.python.as_deref(), "serve.py")?;
    command.arg(adapter);
    Ok(command)
}

/// Runs a file of `adapters/` with the Python that has the client of `profile`.
pub(crate) fn script(profile: &Profile, python: Option<&str>, file: &str) -> Result<Command> {
    let mut command = match (python, environment(profile)?) {
        (None, Some(environment)) if environment.is_installed() => environment.command(),
        (None, Some(_)) => {
            let name = installable_name(profile);
            anyhow::bail!("{name} is not installed: run `layoutbench engines install {name}`")
        }
        (python, _) => Command::new(python.unwrap_or(python::DEFAULT)),
    };
    command.arg(python::unpack().context("cannot write the adapters to the cache folder")?.join(file));
    Ok(command)
}

/// A built-in engine with the same client as `profile`, which can be a user's.
fn installable_name(profile: &Profile) -> &str {
    let alike = |name: &&str| Profile::built_in(name).is_ok_and(|other| other.adapter == profile.adapter);
    [profile.name.as_str()].into_iter().chain(profile::names()).find(alike).unwrap_or(&profile.name)
}
