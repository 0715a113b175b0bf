//! Reading the files that users write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

/// Far above any workload, query or expected answer, and far below a data file named by mistake.
const LIMIT: ByteSize = ByteSize::mib(16);

/// Reads a YAML, SQL or CSV file: UTF-8, or what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT.as_u64() + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= LIMIT.as_u64(), "{} is larger than {LIMIT}: is it the right file?", path.display());
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text: save it as UTF-8", path.display());
    Ok(text.into_owned())
}
