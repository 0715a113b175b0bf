//! A suite's expected answers, as people publish them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, AsArray, StringArray};
use arrow::datatypes::DataType;
use csv_core::{ReadFieldResult, ReaderBuilder};
use itertools::Itertools;
use layoutbench_spec::format::counted;

use crate::column::{Column, DOUBLE_TOLERANCE};
use crate::{Answer, text};

/// Database shells write `|`, and spreadsheets `;` or a tab.
const SEPARATORS: [u8; 4] = *b",|;\t";
const NULL_WORDS: [&str; 2] = ["NULL", r"\N"];
const FLOAT_DIGITS: usize = 16;

struct Field {
    text: String,
    is_quoted: bool,
}

struct Table {
    separator: u8,
    header: Vec<Field>,
    rows: Vec<Vec<Field>>,
}

/// Fails if an expected answer is no table, whatever the query returns.
pub fn check_csv(csv: &str) -> Result<()> {
    Table::find(csv).map(drop)
}

/// CSV has no types, so each column is read as the same column of `like`.
pub fn read(csv: &str, like: &Answer) -> Result<Answer> {
    let mut table = Table::with_columns(csv, like.columns.len())?;
    if like.columns.len() == 1 && table.rows.len() < like.rows {
        table = Table::with_columns(&with_null_for_empty_lines(csv), 1)?;
    }
    let spells_null = table.rows.iter().flatten().any(Field::is_null_word);
    let columns = (0..table.header.len()).map(|at| table.column(at, like.columns.get(at), spells_null));
    Ok(Answer { columns: columns.collect::<Result<_>>()?, rows: table.rows.len() })
}

/// Readers skip empty lines, and with one column such a line can be a NULL.
fn with_null_for_empty_lines(csv: &str) -> String {
    let mut quotes = 0;
    let mut lines = csv.lines().map(|line| {
        quotes += line.matches('"').count();
        if line.is_empty() && quotes % 2 == 0 { "NULL" } else { line }
    });
    lines.join("\n")
}

impl Field {
    fn is_null_word(&self) -> bool {
        !self.is_quoted && NULL_WORDS.contains(&self.text.trim())
    }
}

impl Table {
    /// A header such as `round(a, 2)|b` can fit two separators, so the result has a say too.
    fn with_columns(csv: &str, columns: usize) -> Result<Self> {
        let mut tables = SEPARATORS.into_iter().filter_map(|separator| Self::read(csv, separator).ok());
        tables.find(|table| table.header.len() == columns).map_or_else(|| Self::find(csv), Ok)
    }

    fn find(csv: &str) -> Result<Self> {
        ensure!(!csv.trim().is_empty(), "it is empty: an answer of no rows still has its header");
        ensure!(!csv.contains('\0'), "it is not text: save it as CSV in UTF-8");
        // A separator within brackets, as in `round(a, 2)`, can be part of a name.
        let is_divided = |separator: &u8| {
            let is_balanced = |name: &Field| name.text.matches('(').count() == name.text.matches(')').count();
            let (_, names) = records(csv, *separator).next().unwrap_or_default();
            names.len() > 1 && names.iter().any(is_balanced)
        };
        let dividing = SEPARATORS.into_iter().filter(is_divided).collect_vec();
        let candidates = if dividing.is_empty() { &SEPARATORS[..] } else { &dividing };
        let tables = candidates.iter().map(|&separator| Self::read(csv, separator));
        tables.find_or_first(Result::is_ok).expect("there are separators")
    }

    fn read(csv: &str, separator: u8) -> Result<Self> {
        // The reader ends an open quote at the end of its input, so a last line shows whether one was open.
        let marked = format!("{csv}\n\0");
        let mut rows: Vec<Vec<Field>> = Vec::new();
        for (line, fields) in records(&marked, separator) {
            if let [only] = &fields[..]
                && only.text == "\0"
            {
                break;
            }
            let is_open = fields.last().is_some_and(|field| field.text.ends_with('\0'));
            ensure!(!is_open, "a quote on line {line} is not closed: close it");
            let columns = rows.first().map_or(fields.len(), Vec::len);
            ensure!(
                fields.len() == columns,
                "line {line} has {}, and the header {columns}: start with the header, and give each row one for each column",
                counted(fields.len(), "field")
            );
            rows.push(fields);
        }
        let mut rows = rows.into_iter();
        Ok(Self { separator, header: rows.next().context("it has no header")?, rows: rows.collect() })
    }

    fn column(&self, at: usize, model: Option<&Column>, spells_null: bool) -> Result<Column> {
        let name = &self.header[at].text;
        let fields = || self.rows.iter().map(|row| &row[at]);
        let as_text = || {
            // A program that spells NULL out writes an empty text as nothing.
            let bytes = model.and_then(|model| model.given.as_binary_opt::<i64>());
            let has_empty_text = spells_null && bytes.is_some_and(|it| it.iter().flatten().any(<[u8]>::is_empty));
            let is_padded = self.header.iter().any(|name| name.text.trim() != name.text);
            // Padding hides the blanks that a text ends with, so the result supplies them.
            let is_left_aligned = name.ends_with(' ') && !name.starts_with(' ');
            let trim = if is_left_aligned { str::trim_end } else { str::trim };
            let given = bytes.filter(|_| is_padded).into_iter().flatten().flatten().flat_map(str::from_utf8);
            let untrimmed: HashMap<&str, &str> = given.map(|text| (trim(text), text)).collect();
            let texts = fields().map(|field| {
                let mut text = field.text.as_str();
                if is_padded && !field.is_quoted {
                    let trimmed = trim(text);
                    let fitting = untrimmed.get(trimmed).filter(|given| !trimmed.is_empty() && text.contains(**given));
                    text = fitting.copied().unwrap_or(trimmed);
                }
                let is_null = field.is_null_word() || (text.is_empty() && !field.is_quoted && !has_empty_text);
                (!is_null).then_some(text)
            });
            let column = Column::new(name.trim(), vec![Arc::new(texts.collect::<StringArray>())])?;
            let in_json =
                |field: &Field| field.text.split(['[', ']', '{', '}', ',', ':', '"']).map(slack_of).fold(0.0, f64::max);
            Ok(if model.is_some_and(Column::is_nested) { published(column, fields().map(in_json)) } else { column })
        };
        let is_typed = |kind: &&DataType| **kind != DataType::LargeBinary && !kind.is_nested();
        let Some(kind) = model.map(|model| model.given.data_type()).filter(is_typed) else { return as_text() };

        let is_null = |text: &str| text.is_empty() || NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
        let with_point = |text: &str| if self.separator == b',' { text.to_owned() } else { text.replace(',', ".") };
        let value = |text: &str| {
            let text = with_point(text);
            let (middle, slack) = range_of(&text).unwrap_or_else(|| (text.clone(), slack_of(&text)));
            ((!is_null(&text)).then_some(middle), slack)
        };
        let (texts, slack): (Vec<_>, Vec<_>) = fields().map(|field| value(field.text.trim())).unzip();
        // What does not parse stays text, and so shows in the diff.
        let Ok(typed) = text::parse_like(&StringArray::from(texts), kind) else { return as_text() };
        Ok(published(Column::new(name.trim(), vec![typed])?, slack.into_iter()))
    }
}

fn published(column: Column, slack: impl Iterator<Item = f64>) -> Column {
    let slack = slack.collect_vec();
    Column { slack: slack.iter().any(|&slack| slack > 0.0).then(|| slack.into()), is_published: true, ..column }
}

/// The middle of the whole numbers `1200..1299`, and how far they reach from it.
fn range_of(text: &str) -> Option<(String, f64)> {
    let (least, greatest) = text.split_once("..")?;
    let (least, greatest) = (f64::from(least.parse::<i32>().ok()?), f64::from(greatest.parse::<i32>().ok()?));
    (least <= greatest).then(|| (least.midpoint(greatest).to_string(), (greatest - least) / 2.0))
}

/// A number counts to the digits that it shows. One without a point or an exponent is whole.
fn slack_of(text: &str) -> f64 {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite() && text.contains(['.', 'e', 'E']));
    let Some(number) = number else { return 0.0 };
    let half_of_last_digit = 10_f64.powi(text::places(text).saturating_neg()) / 2.0;
    // So many digits are those of a float, as in 0.30000000000000004.
    let is_float =
        number.fract() != 0.0 && text.trim_end_matches('0').bytes().filter(u8::is_ascii_digit).count() >= FLOAT_DIGITS;
    if is_float { half_of_last_digit.max(number.abs() * DOUBLE_TOLERANCE) } else { half_of_last_digit }
}

/// Each with its line. The `csv` crate does not tell which fields were quoted.
fn records(csv: &str, separator: u8) -> impl Iterator<Item = (u64, Vec<Field>)> {
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut input, mut output) = (csv.as_bytes(), vec![0; csv.len() + 1]);
    std::iter::from_fn(move || {
        let (line, mut fields) = (reader.line(), Vec::new());
        let (mut length, mut is_quoted) = (0, false);
        loop {
            is_quoted |=
                length == 0 && input.iter().find(|byte| !fields.is_empty() || !b"\r\n".contains(byte)) == Some(&b'"');
            let (result, read, written) = reader.read_field(input, &mut output[length..]);
            (input, length) = (&input[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull | ReadFieldResult::End => return None,
                ReadFieldResult::Field { record_end } => {
                    fields.push(Field { text: String::from_utf8_lossy(&output[..length]).into_owned(), is_quoted });
                    if record_end {
                        return Some((line, fields));
                    }
                    (length, is_quoted) = (0, false);
                }
            }
        }
    })
}
