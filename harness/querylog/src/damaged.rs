//! A text file that cannot be read as a table, such as one that was cut off: its rows one by one, without the bad ones.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{Array, StringArray, StringBuilder};
use indexmap::IndexSet;
use itertools::Itertools;
use layoutbench_import::{CsvRows, TextInput};
use serde_json::{Map, Value};

use crate::rows::{Batch, Rows, Visit};

const BATCH_LINES: usize = 4096;
const MOST_FIELDS: usize = 1000;
const NOT_CSV: &str = "it cannot be read as CSV: export it again, in UTF-8 and with a header";

/// `None` unless it is named like CSV or JSON.
pub fn open(path: &Path) -> Result<Option<Box<dyn Rows>>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.rsplit('.').find(|ending| !matches!(*ending, "gz" | "zst" | "zstd"));
    if matches!(ending, Some("parquet" | "orc")) {
        return Ok(None);
    }
    ensure!(!text(path)?.fill_buf()?.is_empty(), "it is empty: export the history again");
    if matches!(ending, Some("json" | "jsonl" | "ndjson")) {
        return Ok(Some(Box::new(JsonLines::open(path)?)));
    }
    Ok(Some(Box::new(Csv { path: path.to_owned(), names: csv_rows(path)?.names().to_vec() })))
}

fn text(path: &Path) -> Result<impl BufRead> {
    Ok(BufReader::new(TextInput::open(path, None)?.text))
}

fn csv_rows(path: &Path) -> Result<CsvRows<'_>> {
    CsvRows::open(path).ok().flatten().context(NOT_CSV)
}

struct Csv {
    path: PathBuf,
    names: Vec<String>,
}

impl Rows for Csv {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn read(&self, columns: &[usize], visit: Visit) -> Result<()> {
        // A reader gives one column of each row, and all readers cut a file into the same blocks.
        let mut readers: Vec<CsvRows> = columns.iter().map(|_| csv_rows(&self.path)).try_collect()?;
        loop {
            let mut batch = Batch { columns: Vec::new(), unreadable: 0 };
            for (reader, &column) in readers.iter_mut().zip(columns) {
                let Some((block, places)) = reader.next_block(Some(column)).ok().context(NOT_CSV)? else {
                    return Ok(());
                };
                let cells = places.into_iter().map(|place| {
                    // In a file of one column, commas are seldom quoted.
                    let is_whole = self.names.len() == 1 && block.get(place.value.start) != Some(&b'"');
                    str::from_utf8(&block[if is_whole { place.value } else { place.key? }]).ok()
                });
                batch.columns.push(cells.collect());
            }
            ensure!(batch.columns.iter().map(StringArray::len).all_equal(), "it changed while it was read: try again");
            if batch.columns.is_empty() || visit(batch).is_break() {
                return Ok(());
            }
        }
    }
}

struct JsonLines {
    path: PathBuf,
    fields: IndexSet<Vec<String>>,
}

impl JsonLines {
    fn open(path: &Path) -> Result<Self> {
        let mut fields = IndexSet::new();
        for object in objects(path)? {
            object?.iter().for_each(|object| add_fields(object, &mut Vec::new(), &mut fields));
        }
        if fields.is_empty() {
            bail!("it holds no valid JSON object: export it again, with one object on each line");
        }
        Ok(Self { path: path.to_owned(), fields })
    }
}

impl Rows for JsonLines {
    fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.join(".")).collect()
    }

    fn read(&self, columns: &[usize], visit: Visit) -> Result<()> {
        for lines in &objects(&self.path)?.chunks(BATCH_LINES) {
            let (mut builders, mut unreadable) = (columns.iter().map(|_| StringBuilder::new()).collect_vec(), 0);
            for object in lines {
                let Some(object) = object?.map(Value::Object) else {
                    unreadable += 1;
                    continue;
                };
                for (builder, &column) in builders.iter_mut().zip(columns) {
                    match self.fields[column].iter().fold(&object, |value, key| &value[key]) {
                        Value::Null => builder.append_null(),
                        Value::String(text) => builder.append_value(text),
                        other => builder.append_value(other.to_string()),
                    }
                }
            }
            if visit(Batch { columns: builders.iter_mut().map(StringBuilder::finish).collect(), unreadable }).is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

/// For each line that is not blank, its object if it has one.
fn objects(path: &Path) -> Result<impl Iterator<Item = std::io::Result<Option<Map<String, Value>>>>> {
    let lines = text(path)?.split(b'\n').filter_ok(|line| !line.trim_ascii().is_empty());
    Ok(lines.map_ok(|line| serde_json::from_slice(&line).ok()))
}

fn add_fields(object: &Map<String, Value>, path: &mut Vec<String>, fields: &mut IndexSet<Vec<String>>) {
    for (key, value) in object {
        path.push(key.clone());
        match value {
            Value::Object(inner) => add_fields(inner, path, fields),
            Value::Array(_) | Value::Null => {}
            _ if fields.len() < MOST_FIELDS && !fields.contains(path) => drop(fields.insert(path.clone())),
            _ => {}
        }
        path.pop();
    }
}
