//! A transaction on a store, which can neither rename a folder nor lock one. A lease and a journal stand in.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use rayon::prelude::*;

use super::draft::{Draft, Overlap};
use super::journal::{Change, Journal};
use super::lease::Lease;
use super::signals::uninterrupted;
use crate::calls::{concurrently, is_dir, is_file, read};
use crate::disguise::WORK_FOLDER;
use crate::failure::Failure;
use crate::file::{DataFile, is_hidden};
use crate::listing::files_below;
use crate::location::{absolute, ancestors, is_url};
use crate::place::Place;
use crate::proof::{self, Need};
use crate::properties::Properties;
use crate::rights::copy_folder_rights;
use crate::shard::Shard;
use crate::store::{REQUESTS, all, block_on, delete_all};

const LOCKS: &str = "locks";
const STAGED: &str = "staged";
const JOURNAL: &str = "journal.json";

/// Keeps other runs out of a folder on a store. It is removed on drop, unless a change is unfinished.
pub struct WorkFolder {
    root: PathBuf,
    /// For a shard's own work folder, the folder that it changes.
    whole: Option<PathBuf>,
    progress: ProgressBar,
    /// The changes of an interrupted run that opening has finished.
    pub recovered: Vec<Change>,
    place: Place,
    lease: Option<Lease>,
    /// A journal may exist, and need the staged files.
    is_committing: Cell<bool>,
}

impl WorkFolder {
    /// Locks `root`, and finishes or clears away what an interrupted run left. Another run that is at work is
    /// waited for if this one is `patient`, and is an error otherwise.
    pub(super) fn open(root: &Path, patient: bool, progress: &ProgressBar) -> Result<Self> {
        let root = absolute(root)?;
        let place = Place::at(&root.join(WORK_FOLDER))?;
        let lease = Lease::acquire(&place.join(LOCKS)?, patient, progress);
        let lease = Some(lease.with_context(|| format!("cannot lock {}", root.display()))?);
        let mut work = Self {
            root,
            whole: None,
            progress: progress.clone(),
            recovered: Vec::new(),
            place,
            lease,
            is_committing: Cell::new(true),
        };
        // What lies in a work folder belongs to that folder's run.
        if !work.is_nested() {
            ancestors(&work.root).try_for_each(|folder| work.refuse_run_on(folder))?;
        }
        if let Some(json) = read(&work.journal())? {
            let journal = Journal::parse(&json).with_context(|| format!("cannot read {}", work.journal().display()))?;
            let happened = uninterrupted(|| work.finish(&journal))?;
            let changes = journal.changes.into_iter().zip(happened);
            work.recovered = changes.filter_map(|(change, happened)| happened.then_some(change)).collect();
        }
        work.is_committing.set(false);
        work.clear_staged()?;
        work.clear_drafts()?;
        Ok(work)
    }

    /// Fails if another run is at work on `folder`, or has left a change of it unfinished.
    ///
    /// Every run has its lock before it looks for others', so of two that overlap, one sees the other.
    pub(super) fn refuse_run_on(&self, folder: &Path) -> Result<()> {
        let work = folder.join(WORK_FOLDER);
        if folder != self.root && is_dir(&work)? {
            refuse_unfinished(folder)?;
            ensure!(!self.lease().sees_holder_in(&Place::at(&work.join(LOCKS))?)?, Overlap(work));
        }
        Ok(())
    }

    /// A folder for new files, which is this run's alone and is emptied after each commit.
    pub fn staging(&self) -> Result<PathBuf> {
        let staged = self.place.join(STAGED)?;
        // Staged rows are for nobody else's eyes.
        block_on(staged.store.create_folder(&staged.key))?;
        block_on(staged.store.set_mode(&staged.key, 0o700))?;
        Ok(self.root.join(WORK_FOLDER).join(STAGED).join(&self.lease().id))
    }

    /// For each need, why the store would refuse it, if it would. Ask before a [commit](Self::commit).
    pub fn refusals(&self, needs: &[Need]) -> Result<Vec<Option<String>>> {
        proof::refusals(needs, &|needs| self.prove(needs))
    }

    /// Lets the other shards of a job in. This one goes on in a work folder of its own, and locks the whole again only
    /// to commit. The journal drops a change whose inputs another run has replaced meanwhile.
    pub fn share(&mut self, shard: Shard) -> Result<()> {
        let mut own = Self::open(&self.root.join(WORK_FOLDER).join(shard.folder_name()), false, &self.progress)?;
        own.whole = Some(self.root.clone());
        *self = own;
        Ok(())
    }

    /// Makes the changes, and tells for each whether it happened. After a failure, the next run finishes them.
    pub fn commit(&self, changes: Vec<Change>) -> Result<Vec<bool>> {
        let Some(whole) = &self.whole else { return self.apply(changes) };
        let whole = Self::open(whole, true, &self.progress)?;
        // If this shard's own lock has lapsed, a retry may have cleared its files away.
        self.guard(async { Ok(()) })?;
        self.is_committing.set(true);
        let happened = whole.apply(changes)?;
        self.is_committing.set(false);
        self.clear_staged()?;
        Ok(happened)
    }

    fn apply(&self, changes: Vec<Change>) -> Result<Vec<bool>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let journal = Journal::new(changes);
        let (file, json) = (self.place.join(JOURNAL)?, serde_json::to_vec(&journal)?);
        self.is_committing.set(true);
        let happened = uninterrupted(|| {
            self.guard(async { Ok(file.objects().put(&file.key, json.into()).await.map_err(Failure::from)?) })?;
            self.finish(&journal)
        })?;
        self.is_committing.set(false);
        self.clear_staged()?;
        Ok(happened)
    }

    pub(super) fn publish(&self, &Draft { folder: draft, parts, original }: &Draft, folder: &Path) -> Result<()> {
        // The files move in one by one, without their folders.
        if let Some((table, folders)) = original {
            copy_folder_rights(table, folder, folders)?;
        }
        let files = files_below(draft)?;
        let outputs = files.iter().map(|file| (&*file.name, file.size));
        let mut changes = vec![Change::new(&self.root, [folder, draft], outputs, [])?];
        for part in parts.iter().filter(|part| !part.files.is_empty()) {
            let outputs = part.files.iter().map(|(name, size)| (name.as_str(), *size));
            changes.push(Change::new(&self.root, [folder, &part.folder], outputs, [])?);
        }
        if !self.is_nested() {
            let own = files.iter().map(|file| (draft, &*file.name));
            let others =
                parts.iter().flat_map(|part| part.files.iter().map(|(name, _)| (&*part.folder, name.as_str())));
            let needs = own.chain(others).map(|(staged, name)| need_to_move(staged, folder, name));
            self.prove(&block_on(all(needs))?)?;
        }
        ensure!(
            !self.commit(changes)?.contains(&false),
            "files were taken from {}",
            self.root.join(WORK_FOLDER).display()
        );
        Ok(())
    }

    /// Deletes these files of `folder`, all of them even if this run is interrupted, and none unless others may be
    /// written in their places.
    pub(super) fn discard(&self, folder: &Path, files: &[DataFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut needs = Vec::new();
        for file in files {
            let adds = Some((&*file.name, Properties::default()));
            needs.push(Need { folder: folder.to_owned(), adds, deletes: vec![file] });
        }
        self.prove(&needs).with_context(|| format!("cannot replace {}", folder.display()))?;
        self.commit(vec![Change::new(&self.root, [folder, folder], [], files)?]).map(drop)
    }

    /// An interrupted run's copy may be of other rows, so it goes, unless the folder holds something else too.
    pub(super) fn vacate(&self) -> Result<bool> {
        let ours: HashSet<_> = self.recovered.iter().flat_map(Change::whole_copy).collect();
        let mut files = files_below(&self.root)?;
        files.retain(|file| !Path::new(&*file.name).starts_with(WORK_FOLDER));
        let is_all_ours = files.iter().all(|file| ours.contains(&*file.name));
        if is_all_ours {
            self.discard(&self.root, &files)?;
        }
        Ok(is_all_ours)
    }

    /// None goes unless all may. Those of the user go to the trash, if the store has one.
    pub(super) fn remove(
        &self,
        folders: &[PathBuf],
        kept: &Path,
        mut announce: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let is_users = |folder: &PathBuf| !folder.iter().any(|name| name == WORK_FOLDER);
        let users: Vec<_> = folders.iter().filter(|folder| is_users(folder)).cloned().collect();
        let (root, lease) = (&self.root, self.lease());
        // The files of so many folders are in memory at a time.
        for folders in users.chunks(1024) {
            lease.guard(self.place.store.prove_purge(folders, &self.probes()?))?;
        }
        let remove = |folder: &PathBuf| {
            let Place { store, key } = Place::at(folder)?;
            lease.guard(if is_users(folder) { store.purge_folder(&key) } else { store.remove_folder(&key) })?;
            for parent in ancestors(folder).skip(1).take_while(|parent| parent != root && *parent != kept) {
                block_on(store.remove_if_empty(&Place::at(parent)?.key));
            }
            anyhow::Ok(())
        };
        for (start, round) in (0..).step_by(REQUESTS).zip(folders.chunks(REQUESTS)) {
            (start..start + round.len()).try_for_each(&mut announce)?;
            let remove =
                |folder: &PathBuf| remove(folder).with_context(|| format!("cannot remove {}", folder.display()));
            concurrently(root, || round.par_iter().try_for_each(remove))?;
        }
        Ok(())
    }

    /// Whether the folder that is locked lies in another run's work folder.
    fn is_nested(&self) -> bool {
        self.root.iter().any(|name| name == WORK_FOLDER)
    }

    fn prove(&self, needs: &[Need]) -> Result<()> {
        if needs.is_empty() { Ok(()) } else { self.lease().guard(self.place.store.prove(needs, &self.probes()?)) }
    }

    /// Among the staged files, so that they go with those.
    fn probes(&self) -> Result<Key> {
        Ok(self.place.join(STAGED)?.join("probes")?.key)
    }

    fn lease(&self) -> &Lease {
        self.lease.as_ref().expect("the lease is held until the drop")
    }

    fn journal(&self) -> PathBuf {
        self.root.join(WORK_FOLDER).join(JOURNAL)
    }

    fn guard<T>(&self, requests: impl Future<Output = Result<T>>) -> Result<T> {
        let unfinished = || format!("stopped with work left in {}; run again", self.root.join(WORK_FOLDER).display());
        self.lease().guard(requests).with_context(unfinished)
    }

    fn finish(&self, journal: &Journal) -> Result<Vec<bool>> {
        let (root, file) = (Place::at(&self.root)?, self.place.join(JOURNAL)?);
        let happened = self.guard(journal.apply(&root))?;
        self.guard(delete_all(file.objects(), vec![file.key.clone()]))?;
        Ok(happened)
    }

    fn clear_staged(&self) -> Result<()> {
        self.guard(self.place.store.remove_folder(&self.place.join(STAGED)?.key))
    }

    /// In HDFS, a journal that was being written is a hidden file.
    fn clear_drafts(&self) -> Result<()> {
        let drafts = self.place.entries()?.files.into_iter().filter(|file| is_hidden(&file.name));
        let drafts = drafts.map(|file| Ok(self.place.join(&file.name)?.key)).collect::<Result<_>>()?;
        self.guard(delete_all(self.place.objects(), drafts))
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // Whatever stays is found by the next run.
        if !self.is_committing.get() {
            let _ = self.clear_staged();
        }
        self.lease = None;
        for folder in self.place.join(LOCKS).iter().chain([&self.place]) {
            block_on(folder.store.remove_if_empty(&folder.key));
        }
    }
}

/// For moving the file `name` from below `staged` to below `folder`.
async fn need_to_move<'a>(staged: &Path, folder: &Path, name: &'a str) -> Result<Need<'a>> {
    let file = Place::at(&staged.join(name))?;
    let properties = match file.store.properties_of(&file.clone().data_file()?.key, false).await {
        Ok(properties) => properties,
        // Release 0.1 wrote the parts of shards under their true names.
        Err(error) => file.store.properties_of(&file.key, false).await.map_err(|_| error)?,
    };
    Ok(Need { folder: folder.to_owned(), adds: Some((name, properties)), deletes: Vec::new() })
}

/// Fails if a change of this folder on a store has begun and not ended, since its rows may then be there twice or not at all.
pub fn refuse_unfinished(folder: &Path) -> Result<()> {
    let journal = folder.join(WORK_FOLDER).join(JOURNAL);
    ensure!(
        !is_url(folder) || !is_file(&journal)?,
        "{} is in the middle of a change, as {} shows. Wait for that command, or if it was interrupted, run it again",
        folder.display(),
        journal.display()
    );
    Ok(())
}

/// The same for every folder above `path`.
pub fn refuse_unfinished_above(path: &Path) -> Result<()> {
    let above: Vec<_> = ancestors(path).skip(1).collect();
    concurrently(path, || above.into_par_iter().try_for_each(refuse_unfinished))
}
