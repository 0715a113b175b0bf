//! What a run keeps of an answer, so that a later run's can be held against it.
//!
//! A file is compressed with zstd. It has a line of JSON, and then the answer and each reply of its witness as Arrow
//! streams. Runs travel as CI artifacts, so text and binary values are replaced by their hashes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, Schema};
use itertools::Itertools;
use layoutbench_protocol::{ArrowRows, Rows};
use layoutbench_results::{Part, Unchecked, replace_file};
use layoutbench_spec::{Query, parse_stored};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::align::as_lists;
use crate::column::Column;
use crate::diff::describe;
use crate::witness::TimePassed;
use crate::{Agreement, Answer, Evidence, Promise, Witness, check, values};

const FORMAT_VERSION: u32 = 1;
const FOLDER: &str = "answers";
/// Rows times columns, of the answer and of each reply. A larger answer leaves only its digest.
const MOST_VALUES: usize = 5_000_000;

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(alias = "format_version")]
    version: u32,
    engine: String,
    dialect: String,
    /// The SQL of the replies that follow the answer.
    replies: Vec<String>,
    ties: BTreeMap<String, bool>,
}

pub struct StoredAnswer {
    engine: String,
    promise: Promise,
    answer: Answer,
    evidence: Evidence,
}

pub enum Judgement {
    Agree(Vec<Unchecked>),
    /// With the lines of their diff.
    Differ(String),
}

impl StoredAnswer {
    pub fn has_room_for(rows: usize, columns: usize) -> bool {
        rows.saturating_mul(columns) <= MOST_VALUES
    }

    /// Stores the answer to the query at this position in the run's folder.
    pub fn save(run: &Path, query: usize, answer: &Answer, witness: Witness) -> Result<()> {
        let results = witness.evidence.results.borrow();
        let replies = results.iter().filter_map(|(sql, reply)| Some((sql.clone(), reply.as_ref()?)));
        let (sqls, replies): (_, Vec<_>) =
            replies.filter(|(_, it)| Self::has_room_for(it.rows, it.columns.len())).unzip();
        let header = Header {
            version: FORMAT_VERSION,
            engine: witness.engine.to_owned(),
            dialect: witness.promise.dialect.clone(),
            replies: sqls,
            ties: witness.evidence.ties.borrow().clone(),
        };
        fs::create_dir_all(run.join(FOLDER))?;
        replace_file(&path(run, query), |file| {
            let mut file = zstd::Encoder::new(file, 1)?;
            file.include_checksum(true)?;
            writeln!(file, "{}", serde_json::to_string(&header)?)?;
            for rows in [answer].into_iter().chain(replies) {
                Rows::ArrowStream { rows: concealed(rows, witness.promise)? }.write_rest(&mut file)?;
            }
            Ok(file.finish().map(drop)?)
        })
    }

    /// Removes what an earlier part of the run stored for the query, if anything.
    pub fn remove(run: &Path, query: usize) -> Result<()> {
        let path = path(run, query);
        if path.exists() { Ok(fs::remove_file(path)?) } else { Ok(()) }
    }

    /// `None` if the run has not stored the answer to `query`, which has this position.
    pub fn load(run: &Path, position: usize, query: &Query) -> Result<Option<Self>> {
        let path = path(run, position);
        if !path.exists() {
            return Ok(None);
        }
        let remedy = || format!("cannot read {}; remove it to compare without this answer", path.display());
        Self::read(&path, query).map(Some).with_context(remedy)
    }

    fn read(path: &Path, query: &Query) -> Result<Self> {
        let (mut file, mut line) = (BufReader::new(zstd::Decoder::new(File::open(path)?)?), Vec::new());
        file.read_until(b'\n', &mut line)?;
        let header: Header = parse_stored(&line, FORMAT_VERSION, "it is not a stored answer")?;
        let mut next = || {
            let mut rows = Rows::ArrowStream { rows: ArrowRows::default() };
            rows.read_rest(&mut file)?;
            Answer::decode(&rows)
        };
        let answer = next()?;
        let replies = header.replies.into_iter().map(|sql| Ok((sql, Some(next()?))));
        let results = replies.collect::<Result<BTreeMap<_, _>>>()?.into();
        // The checksum is at the end.
        ensure!(file.fill_buf()?.is_empty(), "it goes on past its rows");
        let evidence = Evidence { results, ties: header.ties.into(), ..Evidence::default() };
        let promise = Promise::new(query, &header.dialect, &answer.names());
        Ok(Self { engine: header.engine, promise, answer, evidence })
    }

    pub fn judge(mut self, mut later: Self, is_same_day: bool) -> Result<Judgement> {
        self.evidence.time_passed.set(TimePassed { moment: true, day: !is_same_day });
        // One engine's text can be another's binary or nested value, which their hashes do not show.
        let mut unchecked = Vec::new();
        for at in 0..self.answer.columns.len().min(later.answer.columns.len()) {
            let types = [&self, &later].map(|it| it.answer.columns[at].original_type());
            let is_spelled =
                |text: &DataType, other: &DataType| text.is_string() && (other.is_binary() || other.is_nested());
            let is_same = self.answer.columns[at].values == later.answer.columns[at].values.clone();
            if self.engine != later.engine
                && !is_same
                && (is_spelled(types[0], types[1]) || is_spelled(types[1], types[0]))
            {
                let part = Part::Column(self.answer.columns[at].name.clone());
                unchecked.push(Unchecked { part, reason: "how each engine spells it".into() });
                [&mut self, &mut later].into_iter().for_each(|side| side.ignore(at));
            }
        }
        let (answers, witnesses) = ([&self.answer, &later.answer], [self.witness(), later.witness()]);
        Ok(match check(answers, witnesses)? {
            Agreement::Agree(more) => Judgement::Agree([unchecked, more].concat()),
            Agreement::Differ => Judgement::Differ(describe(answers, answers.map(Answer::rows), &witnesses)?),
        })
    }

    fn ignore(&mut self, column: usize) {
        let answers = self.evidence.results.get_mut().values_mut().flatten().chain([&mut self.answer]);
        answers.filter_map(|answer| answer.columns.get_mut(column)).for_each(Column::ignore);
    }

    fn witness(&self) -> Witness<'_> {
        Witness { engine: &self.engine, promise: &self.promise, evidence: &self.evidence, run: None }
    }
}

fn path(run: &Path, query: usize) -> PathBuf {
    run.join(FOLDER).join(format!("{query}.zst"))
}

fn concealed(answer: &Answer, promise: &Promise) -> Result<ArrowRows> {
    let conceal = |(at, column): (usize, &Column)| -> Result<ArrayRef> {
        // Text that joins items in any order has to be split while it can be.
        let joined = promise.columns.get(at).filter(|lineage| !lineage.item_causes.is_empty());
        let lists = joined.and_then(|lineage| as_lists(&column.given, lineage.separator.as_deref()).ok());
        let values = lists.as_ref().unwrap_or(&column.given);
        match values.data_type() {
            DataType::LargeBinary if column.original_type().is_binary() => {
                Ok(cast(&hashed(values)?, &DataType::Binary)?)
            }
            // So that a diff shows them as dates.
            &values::INSTANT => {
                Ok(concat(&column.original.iter().map(AsRef::as_ref).collect_vec()).unwrap_or(values.clone()))
            }
            _ => hashed(values),
        }
    };
    let arrays: Vec<_> = answer.columns.iter().enumerate().map(conceal).try_collect()?;
    let fields =
        answer.names().into_iter().zip(&arrays).map(|(name, it)| Field::new(name, it.data_type().clone(), true));
    let options = RecordBatchOptions::new().with_row_count(Some(answer.rows));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?.into())
}

fn hashed(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::LargeBinary => {
            let hashes = array.as_binary::<i64>().iter().map(|bytes| Some(format!("#{:016x}", xxh3_64(bytes?))));
            Ok(Arc::new(hashes.collect::<StringArray>()))
        }
        nested if nested.is_nested() => values::with_children(array, hashed),
        _ => Ok(array.clone()),
    }
}
