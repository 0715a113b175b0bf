//! Parquet and ORC files, in pieces of row groups and stripes.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::{Field, FieldRef, Fields, Schema};
use itertools::Itertools;
use layoutbench_formats::drift::{Preference, common_fields};
use layoutbench_formats::reader::{Precision, ReadOptions, Reader, TimeNeeds};
use layoutbench_formats::{catch_panic, read_footer};
use layoutbench_spec::Format;
use layoutbench_storage as storage;
use layoutbench_tables::snapshot::{generated, named};
use layoutbench_tables::{Manifest, Snapshot, Table};
use rayon::prelude::*;

use crate::cut::Cutter;
use crate::definition::Options;
use crate::piece::{Contents, PieceReader};

pub const BATCH_ROWS: usize = 16_384;

pub struct Columnar {
    paths: Vec<PathBuf>,
    format: Format,
    precision: Precision,
    positional_names: Vec<String>,
    places: Vec<Place>,
}

pub struct Place {
    pub file: usize,
    pub group: usize,
    pub rows: Range<usize>,
    /// The position of its first row in the file.
    pub first_row: u64,
    /// Kept only for a file of several pieces, so that a table of small files takes little memory.
    pub footer: Option<Arc<dyn Reader>>,
}

impl Place {
    pub fn footer(&self, file: &storage::Reader, format: Format) -> Result<Arc<dyn Reader>> {
        self.footer.clone().map_or_else(|| read_footer(file, format).map(Arc::from), Ok)
    }
}

/// The snapshot of a user's table, or of one that was generated and has no other files since.
pub fn snapshot(table: Table, options: &Options) -> Result<Snapshot> {
    let is_listed = |manifest: &Manifest| {
        let listed = manifest.files.iter().map(|file| table.root.join(&file.path));
        listed.sorted().eq(table.paths().sorted())
    };
    match generated(&table)? {
        Some(manifest) if is_listed(&manifest) => Ok(Snapshot::of_manifest(table, manifest)),
        // Files that came later can have other types. The columns keep their order, on which the fingerprint depends.
        manifest => {
            let mut snapshot = Snapshot::of(table, &options.declarations())?;
            let first = manifest.map(|manifest| manifest.columns).unwrap_or_default();
            let place = |name: &str| first.iter().position(|column| column.name == name).unwrap_or(first.len());
            snapshot.columns.sort_by_key(|column| place(&column.name));
            Ok(snapshot)
        }
    }
}

impl Columnar {
    pub fn open(snapshot: &Snapshot, paths: Vec<PathBuf>) -> Result<Contents> {
        let (format, columns) = (snapshot.table.format, snapshot.columns.iter());
        let mut fields: Fields = columns.map(|it| Field::new(&it.name, it.data_type.clone(), true)).collect();
        let mut precision = Precision::of(&fields);
        let table_bytes = snapshot.table.bytes();
        let cutter =
            Cutter { paths: &paths, table_bytes, format, columns: fields.len(), precision, settles_times: true };
        let files = cutter.cut_all()?;
        let mut needs = files.iter().filter_map(|file| file.needs).fold(TimeNeeds::default(), TimeNeeds::and);
        if needs.nanoseconds {
            let read = |path: &Path| {
                let file = storage::Reader::open(path)?;
                read_footer(&file, format)?.time_needs(&file)
            };
            let unread = paths.par_iter().zip(&files).filter(|(_, file)| file.needs.is_none());
            let others: Vec<_> = unread.map(|(path, _)| guarded(path, || read(path))).collect::<Result<_>>()?;
            needs = others.into_iter().fold(needs, TimeNeeds::and);
        }
        ensure!(
            !(needs.nanoseconds && needs.far_years),
            "it has INT96 times with nanoseconds and others before 1677 or after 2262, and no one type holds both"
        );
        if let Some(file) = files.iter().position(|file| file.needs.is_some_and(|needs| needs.nanoseconds)) {
            precision = Precision::Nanoseconds;
            let finest = read_footer(&storage::Reader::open(&paths[file])?, format)?.fields(precision)?;
            let is_fine = |field: &&FieldRef| Precision::of(&vec![Arc::clone(field)].into()) != Precision::Microseconds;
            let finest = finest.iter().filter(is_fine).cloned().collect();
            fields = common_fields(&fields, &finest, Preference::Usual).unwrap_or(fields);
        }
        // A file without them may be of a writer that does not know them.
        let annotations: HashMap<_, _> = files.iter().flat_map(|file| &file.annotations).collect();
        let annotated = |field: &FieldRef| match annotations.get(field.name()) {
            Some(&metadata) => Field::clone(field).with_metadata(metadata.clone()),
            None => Field::clone(field),
        };
        let fields = fields.iter().map(annotated).collect();
        let (pieces, places) = files.into_iter().flat_map(|file| file.pieces).unzip();
        let positional_names = snapshot.positional_names.clone();
        Ok(Contents { fields, pieces, reader: Box::new(Self { paths, format, precision, positional_names, places }) })
    }

    fn read_place(&self, path: &Path, place: &Place) -> Result<Vec<RecordBatch>> {
        let file = storage::Reader::open(path)?;
        let footer = place.footer(&file, self.format)?;
        let batches = read_rows(&file, &*footer, place.group, place.rows.clone(), None, self.precision)?;
        if self.positional_names.is_empty() {
            return Ok(batches);
        }
        let rename = |batch: RecordBatch| {
            let schema = Schema::new(named(batch.schema().fields(), &self.positional_names));
            RecordBatch::try_new(Arc::new(schema), batch.columns().to_vec())
        };
        Ok(batches.into_iter().map(rename).try_collect()?)
    }
}

impl PieceReader for Columnar {
    fn read(&self, piece: usize) -> Result<Vec<RecordBatch>> {
        let place = &self.places[piece];
        guarded(&self.paths[place.file], || self.read_place(&self.paths[place.file], place))
    }
}

pub fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(read).with_context(|| format!("cannot read {}", path.display()))
}

/// Some rows of one `column`, or else of all.
pub fn read_rows(
    file: &storage::Reader,
    footer: &dyn Reader,
    group: usize,
    rows: Range<usize>,
    column: Option<usize>,
    precision: Precision,
) -> Result<Vec<RecordBatch>> {
    let options = ReadOptions { column, is_exact: true, batch_rows: BATCH_ROWS, ..ReadOptions::new(precision) };
    let batches: Vec<_> = footer.read_group(file, group, Some(rows.clone()), &options)?.try_collect()?;
    let found: usize = batches.iter().map(RecordBatch::num_rows).sum();
    ensure!(found == rows.len(), "the file is damaged: it has {found} rows where its footer says {}", rows.len());
    Ok(batches)
}
