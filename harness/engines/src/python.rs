//! The Python adapters, and the virtual environments that hold the engines' clients.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use xxhash_rust::xxh3::Xxh3;

static ADAPTERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/adapters");

pub const DEFAULT: &str = "python3";

/// A copy of the requirements, written last, so that an interrupted or outdated installation does not count.
const RECEIPT: &str = "installed.txt";

fn cache() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("there is no cache folder: set XDG_CACHE_HOME")?.join("layoutbench"))
}

pub(crate) fn has_adapter(adapter: &str) -> bool {
    ADAPTERS.contains(format!("{adapter}_adapter.py"))
}

/// The packages of one adapter. Profiles that share an adapter share them.
pub(crate) struct Environment {
    folder: PathBuf,
    requirements: &'static str,
}

impl Environment {
    /// None for an adapter that needs no package.
    pub fn of(adapter: &str) -> Result<Option<Self>> {
        let requirements = ADAPTERS.get_file(format!("{adapter}.txt")).and_then(|file| file.contents_utf8());
        let Some(requirements) = requirements else { return Ok(None) };
        Ok(Some(Self { folder: cache()?.join("engines").join(adapter), requirements }))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.python());
        // Packages are compiled as they are first imported. Images often set this, and each start would compile anew.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        command
    }

    fn python(&self) -> PathBuf {
        self.folder.join("bin/python")
    }

    pub fn is_installed(&self) -> bool {
        // The link to the interpreter dangles once the system's Python has been replaced.
        self.python().exists()
            && fs::read_to_string(self.folder.join(RECEIPT)).is_ok_and(|text| text == self.requirements)
    }

    /// Returns false if it was installed already.
    pub fn install(&self, python: &str) -> Result<bool> {
        fs::create_dir_all(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))?;
        let lock = File::create(self.folder.with_extension("lock"))?;
        lock.lock()?;
        if self.is_installed() {
            return Ok(false);
        }
        run(Command::new(python).args(["-c", "import sys; sys.exit(sys.version_info < (3, 10))"]))
            .context("the adapters need Python 3.10 or later: name one with --python")?;
        run(Command::new(python).args(["-m", "venv", "--clear"]).arg(&self.folder))?;
        let pip = ["-m", "pip", "install", "--disable-pip-version-check", "--no-compile"];
        run(self.command().args(pip).args(self.requirements.lines()))?;
        fs::write(self.folder.join(RECEIPT), self.requirements)?;
        Ok(true)
    }
}

/// Runs `command`. What it prints is progress.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.stdout(io::stderr()).status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// The folder with this build's adapters. It is named for their content, so builds can run side by side.
pub(crate) fn unpack() -> Result<PathBuf> {
    let mut hash = Xxh3::new();
    ADAPTERS.files().for_each(|file| hash.update(file.contents()));
    let parent = cache()?.join("adapters");
    let folder = parent.join(format!("{:016x}", hash.digest()));
    if !folder.exists() {
        fs::create_dir_all(&parent)?;
        let staging = tempfile::tempdir_in(&parent)?;
        for file in ADAPTERS.files() {
            fs::write(staging.path().join(file.path()), file.contents())?;
        }
        // Another process may have got there first.
        fs::rename(staging.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
