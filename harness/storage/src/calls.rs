//! Reading and writing single files, wherever they lie.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use object_store::ObjectStoreExt;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::failure::{Failure, unless_missing};
use crate::file::DataFile;
use crate::location::is_url;
use crate::place::Place;
use crate::store::{self, REQUESTS, block_on};

/// Runs `work` so that its parallel iterators suit `location`: on a store, many threads each wait for a request.
pub fn concurrently<T: Send>(location: &Path, work: impl FnOnce() -> T + Send) -> T {
    static WAITERS: LazyLock<ThreadPool> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(REQUESTS).build().expect("threads can be started"));
    if is_url(location) { WAITERS.install(work) } else { work() }
}

/// False also where the user may not look, here and in [`is_dir`].
pub fn is_file(path: &Path) -> Result<bool> {
    Place::of(path)?.map_or_else(|| Ok(path.is_file()), |place| block_on(place.store.is_file(&place.key)))
}

/// In an object store, a folder is a prefix that some key has.
pub fn is_dir(path: &Path) -> Result<bool> {
    Place::of(path)?.map_or_else(|| Ok(path.is_dir()), |place| block_on(place.store.is_folder(&place.key)))
}

/// One file, under the given name.
pub fn examine(path: &Path, name: &str) -> Result<DataFile> {
    Ok(match Place::of_data_file(path)? {
        Some(place) => store::data_file(name, &block_on(place.objects().head(&place.key)).map_err(Failure::from)?),
        None => DataFile::new(name.into(), &fs::metadata(path)?, path.is_symlink()),
    })
}

/// The first four bytes of a file, if it exists and has them.
pub fn first_bytes(path: &Path) -> Result<Option<[u8; 4]>> {
    let Some(place) = Place::of_data_file(path)? else {
        let mut start = [0; 4];
        return Ok(File::open(path).and_then(|mut file| file.read_exact(&mut start)).ok().map(|()| start));
    };
    let start = match block_on(place.objects().get_range(&place.key, 0..4)) {
        Err(object_store::Error::NotFound { .. }) => None,
        // An empty file has no range at all.
        Err(_) if examine(path, "").is_ok_and(|file| file.size == 0) => None,
        start => Some(start.map_err(Failure::from)?),
    };
    Ok(start.and_then(|start| start[..].try_into().ok()))
}

/// The whole of a small file, if it exists.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let Some(place) = Place::of(path)? else {
        return match fs::read(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            bytes => Ok(Some(bytes?)),
        };
    };
    let bytes = block_on(async { place.objects().get(&place.key).await?.bytes().await });
    Ok(unless_missing(bytes)?.map(Vec::from))
}

/// Creates or replaces a file with a value as JSON. On a store, that is one step.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let Some(place) = Place::of(path)? else {
        let mut file = BufWriter::new(File::create(path)?);
        serde_json::to_writer(&mut file, value)?;
        return Ok(file.flush()?);
    };
    block_on(place.objects().put(&place.key, serde_json::to_vec(value)?.into())).map_err(Failure::from)?;
    Ok(())
}

/// The same in one step everywhere. A disk gets the file as `draft` first, whose folder is created.
pub fn replace_json(path: &Path, draft: &Path, value: &impl serde::Serialize) -> Result<()> {
    if is_url(path) {
        return write_json(path, value);
    }
    draft.parent().map(create_folder).transpose()?;
    write_json(draft, value)?;
    Ok(fs::rename(draft, path)?)
}

/// Lets files be written in a folder, also if those above it are missing. A store needs nothing for that.
pub fn create_folder(folder: &Path) -> Result<()> {
    if is_url(folder) {
        return Ok(());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}

/// Fails if that is known to be refused. It writes nothing.
pub fn check_creatable(folder: &Path) -> Result<()> {
    if is_url(folder) {
        return Ok(());
    }
    let above = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new(""));
    rustix::fs::access(above.join("."), rustix::fs::Access::WRITE_OK)
        .with_context(|| format!("cannot create {} in {}", folder.display(), above.display()))
}

/// A deletion mostly waits, on a network file system or a disk that discards freed blocks, so many overlap well.
pub fn deleters(folders: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(folders.clamp(1, 48)).build().context("cannot start threads")
}
