//! Changing many files on a store so that an interrupted change can be finished.
//!
//! New files are staged first. The journal then names them and the files that they replace, and is deleted when all is
//! done. Applying it goes by what the store holds, so the first attempt and every later one are the same code.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::ptr;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use object_store::path::Path as Key;
use serde::{Deserialize, Serialize};

use crate::disguise::disguise;
use crate::file::{DataFile, is_hidden};
use crate::place::Place;
use crate::store::{all, delete_all};
use crate::transfer::adopt;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    version: u32,
    pub changes: Vec<Change>,
}

/// Files that enter a folder, and files that leave it once all of those are there.
#[derive(Serialize, Deserialize)]
pub struct Change {
    /// Below the folder that is locked, like `staged`.
    folder: String,
    staged: String,
    outputs: Vec<Output>,
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Output {
    name: Box<str>,
    size: u64,
}

#[derive(Serialize, Deserialize)]
struct Input {
    name: Box<str>,
    size: u64,
    modified: i64,
    /// A hash of the ETag, and 0 in HDFS.
    tag: u64,
}

impl Journal {
    pub fn new(changes: Vec<Change>) -> Self {
        Self { version: VERSION, changes }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        layoutbench_spec::parse_stored(json, VERSION, "it is damaged; see `Recovery` in docs/consolidate.md")
    }

    /// Tells for each change whether it has happened. One whose inputs a writer changed first is dropped.
    ///
    /// A change that only the user can settle is an error, after the others are done.
    pub(super) async fn apply(&self, root: &Place) -> Result<Vec<bool>> {
        let surveys = self
            .changes
            .iter()
            .enumerate()
            .map(|(index, change)| async move { Ok((index, change, change.survey(root).await?)) });
        let (mut going_on, mut doubts, mut happened) = (Vec::new(), Vec::new(), vec![false; self.changes.len()]);
        for (index, change, survey) in all(surveys).await? {
            match survey {
                Survey::Lacks(missing) => {
                    happened[index] = true;
                    going_on.push((change, missing));
                }
                Survey::Off => change.abort_uploads(root).await?,
                Survey::InDoubt(output) => doubts.push(format!(
                    "files were changed or deleted while {} was moving in",
                    change.folder().join(&*output.name).display()
                )),
            }
        }

        // A manifest comes last, so that it vouches for the files that are older.
        let mut failures = Vec::new();
        for hidden in [false, true] {
            let missing = going_on.iter().flat_map(|(change, missing)| missing.iter().map(move |file| (*change, file)));
            let due = missing.filter(|(_, (output, _))| is_hidden(&output.name) == hidden);
            let moves = due.map(|(change, (output, staged))| async move {
                match change.move_in(root, output, staged).await {
                    Err(error) if !change.inputs.is_empty() => Ok(Some((change, error))),
                    moved => moved.map(|()| None),
                }
            });
            failures.extend(all(moves).await?.into_iter().flatten());
        }
        // A merge that cannot move in, as into a folder at its quota, must leave no row twice: neither its own nor others'.
        let (failed, going_on): (Vec<_>, Vec<_>) =
            going_on.into_iter().partition(|(change, _)| failures.iter().any(|(failed, _)| ptr::eq(*failed, *change)));
        all(failed.iter().map(|(change, _)| change.withdraw(root))).await?;

        let mut replaced = Vec::new();
        for (unchanged, rewritten) in all(going_on.iter().map(|(change, _)| change.remaining_inputs(root))).await? {
            replaced.extend(unchanged);
            doubts.extend(rewritten.iter().map(|path| format!("{} was written again after its merge", path.display())));
        }
        delete_all(root.objects(), replaced).await?;
        for change in self.changes.iter().filter(|change| change.outputs.is_empty()) {
            change.prune(root).await?;
        }
        if let Some((_, error)) = failures.into_iter().next() {
            return Err(error);
        }
        ensure!(
            doubts.is_empty(),
            "{}, so rows may be there twice; see `Recovery` in docs/consolidate.md",
            doubts.iter().take(10).join(", and ")
        );
        Ok(happened)
    }
}

enum Survey<'a> {
    /// The change goes on, and these outputs have yet to move in from there.
    Lacks(Vec<(&'a Output, Place)>),
    /// It cannot go on, and has not begun.
    Off,
    /// It cannot go on, and this output has moved in.
    InDoubt(&'a Output),
}

impl Change {
    /// Both folders are below `root`. `outputs` are the names and sizes of files in `staged`.
    pub fn new<'a>(
        root: &Path,
        [folder, staged]: [&Path; 2],
        outputs: impl IntoIterator<Item = (&'a str, u64)>,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<Self> {
        let below = |path: &Path| anyhow::Ok(path.strip_prefix(root)?.to_string_lossy().into_owned());
        let input = |file: &DataFile| Input {
            name: file.name.clone(),
            size: file.size,
            modified: file.modified,
            tag: file.inode,
        };
        Ok(Self {
            folder: below(folder)?,
            staged: below(staged)?,
            outputs: outputs.into_iter().map(|(name, size)| Output { name: name.into(), size }).collect(),
            inputs: inputs.into_iter().map(input).collect(),
        })
    }

    /// The folder, below the one that is locked.
    pub fn folder(&self) -> PathBuf {
        self.folder.as_str().into()
    }

    /// The names of its files, if it filled the locked folder itself from nothing.
    pub(super) fn whole_copy(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().filter(|_| self.inputs.is_empty() && self.folder.is_empty()).map(|output| &*output.name)
    }

    async fn survey(&self, root: &Place) -> Result<Survey<'_>> {
        let files = root.join(&self.folder)?.files_below().await?;
        let (placed, missing): (Vec<_>, Vec<_>) = self.outputs.iter().partition(|output| output.is_among(&files));
        if missing.is_empty() {
            return Ok(Survey::Lacks(Vec::new()));
        }
        if self.inputs.iter().all(|input| input.is_among(&files)) {
            let staged = root.join(&self.staged)?;
            let stored = staged.store.list(&staged.key, true).await?.files;
            let sizes: HashMap<_, _> = stored.iter().map(|file| (&*file.name, file.size)).collect();
            let mut sources = Vec::new();
            for &output in &missing {
                // Release 0.1 staged files under their true names.
                let names = [disguise(&output.name), output.name.to_string()];
                if let Some(name) = names.iter().find(|name| sizes.get(name.as_str()) == Some(&output.size)) {
                    sources.push((output, staged.join(name)?));
                }
            }
            if sources.len() == missing.len() {
                return Ok(Survey::Lacks(sources));
            }
        }
        Ok(placed.first().map_or(Survey::Off, |output| Survey::InDoubt(output)))
    }

    async fn move_in(&self, root: &Place, Output { name, size }: &Output, staged: &Place) -> Result<()> {
        adopt(staged.clone(), self.file(root, name)?, *size).await.with_context(|| format!("cannot move {name} in"))
    }

    /// Takes out the outputs that have moved in, provided that every input is still there.
    async fn withdraw(&self, root: &Place) -> Result<()> {
        let files = root.join(&self.folder)?.files_below().await?;
        if !self.inputs.iter().all(|input| input.is_among(&files)) {
            return Ok(());
        }
        let placed = self.outputs.iter().filter(|output| output.is_among(&files));
        let keys = placed.map(|output| Ok(self.file(root, &output.name)?.key)).collect::<Result<_>>()?;
        delete_all(root.objects(), keys).await
    }

    fn file(&self, root: &Place, name: &str) -> Result<Place> {
        root.join(&self.folder)?.join(name)?.data_file()
    }

    /// An output that the store cannot copy by itself moves in by an upload, which a killed run may have begun.
    async fn abort_uploads(&self, root: &Place) -> Result<()> {
        for output in self.outputs.iter().filter(|output| output.size > root.store.largest_copy()) {
            root.store.abort_uploads(&self.file(root, &output.name)?.key).await?;
        }
        Ok(())
    }

    /// The inputs to delete, and those whose rows are in the outputs and which a writer has replaced since.
    async fn remaining_inputs(&self, root: &Place) -> Result<(Vec<Key>, Vec<PathBuf>)> {
        let files = root.join(&self.folder)?.files_below().await?;
        // No input goes on the word of a request alone.
        if let Some(output) = self.outputs.iter().find(|output| !output.is_among(&files)) {
            bail!("{} did not arrive in `{}`", output.name, self.folder);
        }
        let (mut unchanged, mut rewritten) = (Vec::new(), Vec::new());
        for input in &self.inputs {
            if input.is_among(&files) {
                unchanged.push(self.file(root, &input.name)?.key);
            } else if !self.outputs.is_empty() && find(&files, &input.name).is_some() {
                rewritten.push(self.folder().join(&*input.name));
            }
        }
        Ok((unchanged, rewritten))
    }

    /// Removes the folders that the inputs left empty, deepest first.
    async fn prune(&self, root: &Place) -> Result<()> {
        let folder = &root.join(&self.folder)?;
        let parents = self.inputs.iter().flat_map(|input| Path::new(&*input.name).ancestors().skip(1)).unique();
        let levels = parents.into_group_map_by(|parent| parent.iter().count());
        for (_, level) in levels.into_iter().sorted_by_key(|(depth, _)| *depth).rev() {
            let prunings = level.into_iter().map(|parent| async move {
                folder.store.remove_if_empty(&folder.join(&parent.to_string_lossy())?.key).await;
                Ok(())
            });
            all(prunings).await?;
        }
        Ok(())
    }
}

impl Output {
    fn is_among(&self, files: &[DataFile]) -> bool {
        find(files, &self.name).is_some_and(|file| file.size == self.size)
    }
}

impl Input {
    /// With the same ETag, a file is the same even if it was written again.
    fn is_among(&self, files: &[DataFile]) -> bool {
        find(files, &self.name).is_some_and(|file| {
            (file.size, file.inode) == (self.size, self.tag) && (self.tag != 0 || file.modified == self.modified)
        })
    }
}

/// `files` are in order of name.
fn find<'a>(files: &'a [DataFile], name: &str) -> Option<&'a DataFile> {
    files.binary_search_by(|file| (*file.name).cmp(name)).ok().map(|index| &files[index])
}
