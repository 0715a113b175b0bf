//! One of a user's tables: its schema, and its rows in chunks, whatever its files' format.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use itertools::Itertools;
use layoutbench_formats::reader::LONG_TEXT_BYTES;
use layoutbench_formats::types::{is_same_name, position_of};
use layoutbench_spec::{Growth, unknown};
use layoutbench_storage as storage;
use layoutbench_storage::{DataFile, Stamp};
use layoutbench_tables::snapshot::keys::{self, Key};
use layoutbench_tables::{Partition, Snapshot, SourceTable};
use rand::RngExt;
use rand_pcg::Pcg64;
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use crate::columnar::{self, Columnar};
use crate::conform::{conform, parse};
use crate::definition::Options;
use crate::find::Found;
use crate::logged::LiveRows;
use crate::piece::{Contents, Piece, PieceReader, chunks};
use crate::recent::Recent;
use crate::text::Text;

pub struct InputFile {
    pub path: PathBuf,
    listed: DataFile,
    /// It tells a file that was overwritten with the same size and time. On a store, `listed` has the ETag instead.
    stamp: Option<Stamp>,
    key_values: Vec<Option<String>>,
}

pub struct OwnTable {
    pub name: String,
    pub options: Options,
    pub schema: SchemaRef,
    /// The share of the rows, or of the days, that chunks keep.
    share: f64,
    /// Those days.
    recent: Option<Recent>,
    pub files: Vec<InputFile>,
    pub pieces: Vec<Piece>,
    pub chunks: Vec<Range<usize>>,
    /// `None` for text.
    pub snapshot: Option<Snapshot>,
    keys: Vec<String>,
    reader: Box<dyn PieceReader>,
    /// Changes with the files and with how they are read.
    digest: u64,
}

impl OwnTable {
    pub fn open(name: &str, options: Options, found: Found, notes: &mut Vec<String>) -> Result<Self> {
        match found {
            Found::Columnar(table) => {
                let snapshot = columnar::snapshot(table, &options)?;
                notes.extend_from_slice(&snapshot.notes);
                Self::of_snapshot(name, options, snapshot)
            }
            Found::Logged(table) => {
                let snapshot = Snapshot::of_log(&table)?;
                notes.extend_from_slice(&snapshot.notes);
                Self::of_snapshot(name, options, snapshot)
            }
            Found::Text { format, mut keys, mut partitions } => {
                let files = InputFile::all(&partitions, true)?;
                let mut contents = Text::scan(paths(&files), format, &options, notes)?;
                add_keys(&mut contents.fields, &mut keys, &mut partitions, &options, notes)?;
                let values = partitions.iter().flat_map(|it| std::iter::repeat_n(&it.values, it.files.len()));
                let files =
                    files.into_iter().zip(values).map(|(file, own)| InputFile { key_values: own.clone(), ..file });
                Self::new(name, options, contents, keys, files.collect())
            }
        }
    }

    pub fn of_snapshot(name: &str, options: Options, snapshot: Snapshot) -> Result<Self> {
        let files = InputFile::all(&snapshot.table.partitions, snapshot.log.is_none())?;
        let table = match &snapshot.log {
            None => {
                Self::new(name, options, Columnar::open(&snapshot, paths(&files))?, snapshot.table.keys.clone(), files)?
            }
            Some(log) => {
                let logged = &log.snapshot.table;
                let options = Options { path: logged.root.clone(), ..options };
                let table = Self::new(name, options, LiveRows::open(log)?, Vec::new(), files)?;
                Self { digest: xxh3_64_with_seed(logged.version.title.as_bytes(), table.digest), ..table }
            }
        };
        Ok(Self { snapshot: Some(snapshot), ..table })
    }

    fn new(name: &str, options: Options, contents: Contents, keys: Vec<String>, files: Vec<InputFile>) -> Result<Self> {
        let Contents { mut fields, pieces, reader } = contents;
        for (name, data_type) in options.declarations().types {
            let position = position_of(&name, &fields.clone().into(), &Fields::empty());
            let position = position.ok_or_else(|| unknown("column", &name, fields.iter().map(Field::name)));
            let field = &mut fields[position.context("types")?];
            *field = Field::new(field.name(), data_type, true);
        }
        let (schema, chunks, digest) =
            (Arc::new(Schema::new(fields)), chunks(pieces.iter().map(|piece| piece.bytes)), digest(&options, &files)?);
        let name = name.to_owned();
        Ok(Self {
            name,
            options,
            schema,
            share: 1.0,
            recent: None,
            files,
            pieces,
            chunks,
            snapshot: None,
            keys,
            reader,
            digest,
        })
    }

    /// In the files, before any sampling.
    pub fn rows(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.rows).sum()
    }

    /// Keeps a `share` of the rows, or of a history's days, which takes a scan of the table.
    pub fn shrink(&mut self, share: f64, growth: Growth) -> Result<()> {
        self.share = share;
        if growth == Growth::History {
            let date = self.date_column(true)?.context(
                "`growth: history` needs its date column: name one as the table's `date` in a dataset file, or keep \
                 the table whole with `sample: false`",
            )?;
            let read = |piece| self.piece(piece, &self.schema);
            let recent = Recent::find(self.schema.index_of(date)?, share, self.pieces.len(), read);
            self.recent = Some(recent.with_context(|| format!("`{date}`"))?);
        }
        Ok(())
    }

    pub fn identity(&self) -> String {
        // Which rows a sample has follows from the chunks, and those of long rows from an estimate of their size.
        let has_long_rows = self.pieces.iter().any(|piece| piece.bytes / piece.rows.max(1) >= LONG_TEXT_BYTES);
        let chunks =
            if self.share < 1.0 && has_long_rows { format!(" of {} chunks", self.chunks.len()) } else { String::new() };
        let is_annotated = self.schema.fields().iter().any(|field| !field.metadata().is_empty());
        let annotated = if is_annotated { ", with its logical types" } else { "" };
        let days = self.recent.as_ref().map(|recent| format!(", from day {}", recent.first_day)).unwrap_or_default();
        format!("{} from files {:016x}, scale {}{chunks}{annotated}{days}", self.name, self.digest, self.share)
    }

    /// The declared one, or with `or_only` the only column of dates.
    fn date_column(&self, or_only: bool) -> Result<Option<&String>> {
        let fields = self.schema.fields();
        let dates =
            fields.iter().filter(|field| matches!(field.data_type(), DataType::Date32 | DataType::Timestamp(..)));
        match &self.options.date {
            Some(name) if fields.find(name).is_none() => {
                Err(unknown("column", name, fields.iter().map(|field| field.name())).context("date"))
            }
            Some(name) => Ok(Some(name)),
            None if or_only => Ok(dates.exactly_one().ok().map(|field| field.name())),
            None => Ok(None),
        }
    }

    /// A table that `is_alone` in its dataset and has just one column of dates need not declare it.
    pub fn describe(&self, is_alone: bool) -> Result<SourceTable> {
        let date = self.date_column(is_alone)?;
        let rows = self.recent.as_ref().map_or((self.rows() as f64 * self.share).round() as u64, |recent| recent.rows);
        let table = SourceTable::new(&self.name, self.schema.clone(), rows, self.chunks.len());
        Ok(SourceTable { date_column: date.cloned(), ..table })
    }

    pub fn chunk(&self, index: usize) -> Result<Vec<RecordBatch>> {
        let mut random = Pcg64::new(index as u128, 0);
        let mut batches = Vec::new();
        for piece in self.chunks[index].clone() {
            for batch in self.piece(piece, &self.schema)? {
                batches.push(if self.share < 1.0 {
                    let by_date = match &self.recent {
                        Some(recent) => recent.holds(&batch)?,
                        None => vec![None; batch.num_rows()],
                    };
                    let or_by_chance = |kept: Option<bool>| kept.unwrap_or_else(|| random.random_bool(self.share));
                    let kept = by_date.into_iter().map(or_by_chance).collect_vec();
                    filter_record_batch(&batch, &BooleanArray::from(kept))?
                } else {
                    batch
                });
            }
        }
        Ok(batches)
    }

    /// The rows of one piece with the columns of `schema`, in their types.
    pub fn piece(&self, piece: usize, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let file = &self.files[self.pieces[piece].file];
        let stored = self.reader.read(piece);
        file.require_unchanged()?;
        let complete = |batch| self.complete(batch, file, schema).with_context(|| file.path.display().to_string());
        stored?.iter().map(complete).collect()
    }

    fn complete(&self, stored: &RecordBatch, file: &InputFile, schema: &SchemaRef) -> Result<RecordBatch> {
        let column = |field: &Field| -> Result<ArrayRef> {
            let (name, data_type) = (field.name(), field.data_type());
            let level = self.keys.iter().position(|key| is_same_name(key, name));
            let values = position_of(name, stored.schema_ref().fields(), schema.fields()).map(|at| stored.column(at));
            match (level.map(|level| file.key_values[level].as_deref()), values) {
                (Some(value), copy) => {
                    copy.map(|copy| keys::require_value(name, value, copy)).transpose()?;
                    Ok(take(&parse(value, data_type)?, &UInt32Array::from(vec![0; stored.num_rows()]), None)?)
                }
                (None, Some(values)) => conform(values, data_type),
                (None, None) => Ok(new_null_array(data_type, stored.num_rows())),
            }
        };
        let columns = schema.fields().iter().map(|field| column(field).with_context(|| format!("`{}`", field.name())));
        Ok(RecordBatch::try_new(schema.clone(), columns.try_collect()?)?)
    }
}

fn paths(files: &[InputFile]) -> Vec<PathBuf> {
    files.iter().map(|file| file.path.clone()).collect()
}

impl InputFile {
    /// The files of a log are never changed, so they take no stamp.
    fn all(partitions: &[Partition], can_change: bool) -> Result<Vec<Self>> {
        let files = partitions.iter().flat_map(|partition| partition.files.iter().map(move |file| (partition, file)));
        files.collect_vec().into_par_iter().map(|(partition, file)| Self::new(partition, file, can_change)).collect()
    }

    fn new(partition: &Partition, listed: &DataFile, can_change: bool) -> Result<Self> {
        let path = partition.path(listed);
        let stamp = if can_change { Stamp::take(&path)? } else { None };
        Ok(Self { stamp, path, listed: listed.clone(), key_values: partition.values.clone() })
    }

    fn require_unchanged(&self) -> Result<()> {
        let Some(stamp) = self.stamp else { return Ok(()) };
        ensure!(
            stamp.is_current(&self.path, &self.listed)?,
            "{} changed while it was read; try again when it is complete",
            self.path.display()
        );
        Ok(())
    }
}

/// Appends the partition keys. One that the files hold too keeps its place.
fn add_keys(
    fields: &mut Vec<Field>,
    names: &mut [String],
    partitions: &mut [Partition],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<()> {
    let declared = options.declarations();
    for (level, name) in names.iter_mut().enumerate() {
        let position = fields.iter().position(|field| is_same_name(field.name(), name));
        let key = Key {
            name: position.map_or(&*name, |position| fields[position].name()).clone(),
            declared: declared.type_of(name),
            stored: position.map(|position| fields[position].data_type()),
        };
        let field = Field::new(&key.name, key.settle(level, partitions, notes)?, true);
        name.clone_from(field.name());
        match position {
            Some(position) => fields[position] = field,
            None => fields.push(field),
        }
    }
    Ok(())
}

fn digest(options: &Options, files: &[InputFile]) -> Result<u64> {
    let mut digest = Xxh3Default::new();
    digest.update(format!("{:?}", Options { path: storage::real(&options.path)?, ..options.clone() }).as_bytes());
    for InputFile { listed, key_values, stamp, .. } in files {
        let change_time = stamp.map(|stamp| stamp.change_time);
        let DataFile { name, size, modified, inode, .. } = listed;
        digest.update(format!("{key_values:?} {name} {size} {modified} {inode} {change_time:?}\n").as_bytes());
    }
    Ok(digest.digest())
}
