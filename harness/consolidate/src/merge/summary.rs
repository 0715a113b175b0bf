//! What files' footers say, and what merging would make of them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use layoutbench_formats::rewrite::{Footer, Identity, Kind, UnfitColumn, format_of};
use layoutbench_formats::{catch_panic, read_footer, with_kind};
use layoutbench_storage::Reader as Source;

use super::options::Options;

pub struct Summary {
    pub rows: u64,
    /// Or stripes.
    pub row_groups: usize,
    pub kind: Arc<Description>,
}

/// What the files of one kind share.
pub struct Description {
    pub id: u64,
    /// A new codec makes this equal for several kinds.
    pub merges_as: Identity,
    pub codec: String,
    pub schema: String,
    /// Why such files cannot be rewritten as asked.
    pub refusal: Option<anyhow::Error>,
    /// Who could no longer read such files with the codec that was asked for.
    pub newer_reader: Option<&'static str>,
}

impl Description {
    pub fn lacks_column(&self) -> bool {
        self.refusal.as_ref().is_some_and(anyhow::Error::is::<UnfitColumn>)
    }
}

/// Describes each kind once, since with many columns that costs more than reading a footer.
#[derive(Default)]
pub struct Summarizer {
    options: Options,
    kinds: Mutex<HashMap<u64, Arc<Description>>>,
}

impl Summarizer {
    pub fn new(options: Options) -> Self {
        Self { options, kinds: Mutex::default() }
    }

    pub fn summarize(&self, path: &Path) -> Result<Summary> {
        let source = Source::open(path)?;
        with_kind!(format_of(&source)?, K => self.summary::<K>(&source))
    }

    /// The rows and the row groups of a file that [`Self::summarize`] refuses as unsupported, if it can be read at all.
    pub fn count(path: &Path) -> Result<(u64, usize)> {
        let source = Source::open(path)?;
        let groups = catch_panic(|| Ok(read_footer(&source, format_of(&source)?)?.groups()))?;
        Ok((groups.iter().fold(0, |rows, group| rows.saturating_add(group.rows)), groups.len()))
    }

    fn summary<K: Kind>(&self, source: &Source) -> Result<Summary> {
        let footer = K::Footer::read(source)?;
        let outline = footer.outline();
        let id = outline.identity.digest();
        let kinds = || self.kinds.lock().expect("adding a kind does not panic");
        let known = kinds().get(&id).cloned();
        let kind = known.unwrap_or_else(|| {
            let refusal = K::new(&footer, &self.options.rewrite).err();
            let newer_reader = self.options.rewrite.codec.and_then(|codec| footer.newer_reader_for(codec));
            let (codec, schema) = (footer.codec(), footer.schema());
            let merges_as = outline.identity.under(&self.options.rewrite);
            let kind = Arc::new(Description { id, merges_as, codec, schema, refusal, newer_reader });
            kinds().insert(id, kind.clone());
            kind
        });
        Ok(Summary { rows: outline.rows, row_groups: outline.groups, kind })
    }
}
