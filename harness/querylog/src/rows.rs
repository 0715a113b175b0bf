//! The columns of a log's file, as text.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result};
use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Fields};
use itertools::Itertools;
use layoutbench_import::{Dataset, OwnData};
use layoutbench_tables::Source;

use crate::damaged;

/// The lists in which an API's answer has its rows: Athena's, Databricks' and ClickHouse's.
const ROW_LISTS: [&str; 3] = ["QueryExecutions", "res", "data"];

pub struct Batch {
    pub columns: Vec<StringArray>,
    /// The rows that were left out.
    pub unreadable: u64,
}

pub type Visit<'a> = &'a mut dyn FnMut(Batch) -> ControlFlow<()>;

pub trait Rows {
    /// A nested field is named as in `metadata.query`.
    fn names(&self) -> Vec<String>;

    /// Visits the columns at these positions, in the order of the file.
    fn read(&self, columns: &[usize], visit: Visit) -> Result<()>;
}

pub fn open(path: &Path) -> Result<Box<dyn Rows>> {
    match Dataset::find(path, &[]).and_then(|dataset| dataset.open(1.0)) {
        Ok(data) => Ok(Box::new(Table::new(data)?)),
        // The error of a text file is not passed on: it can quote a statement.
        Err(error) => damaged::open(path)?.ok_or(error),
    }
}

/// A file that is sound throughout.
struct Table {
    data: OwnData,
    /// The column that holds the rows, if they are in a list.
    list: Option<usize>,
    /// The name of each plain field, and its position at each level.
    leaves: Vec<(String, Vec<usize>)>,
}

impl Table {
    fn new(data: OwnData) -> Result<Self> {
        let fields = data.tables().first().context("it holds no rows")?.schema.fields().clone();
        let list = ROW_LISTS.iter().find_map(|name| {
            let (position, field) = fields.find(name)?;
            let DataType::List(item) = field.data_type() else { return None };
            let DataType::Struct(inner) = item.data_type() else { return None };
            Some((position, inner))
        });
        let leaves = leaves(list.map_or(&fields, |(_, inner)| inner));
        Ok(Self { data, list: list.map(|(position, _)| position), leaves })
    }
}

impl Rows for Table {
    fn names(&self) -> Vec<String> {
        self.leaves.iter().map(|(name, _)| name.clone()).collect()
    }

    fn read(&self, columns: &[usize], visit: Visit) -> Result<()> {
        for table in self.data.tables() {
            for chunk in 0..table.chunks {
                for batch in self.data.chunk(table, chunk)? {
                    let batch = batch?;
                    let rows = match self.list {
                        Some(list) => items(batch.column(list))?,
                        None => make_array(StructArray::from(batch).into_data()),
                    };
                    let columns = columns.iter().map(|&column| text_at(&rows, &self.leaves[column].1)).try_collect()?;
                    if visit(Batch { columns, unreadable: 0 }).is_break() {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }
}

fn leaves(fields: &Fields) -> Vec<(String, Vec<usize>)> {
    let mut found = Vec::new();
    for (position, field) in fields.iter().enumerate() {
        match field.data_type() {
            DataType::Struct(inner) => found.extend(
                leaves(inner)
                    .into_iter()
                    .map(|(name, path)| (format!("{}.{name}", field.name()), [vec![position], path].concat())),
            ),
            other if other.is_nested() => {}
            _ => found.push((field.name().clone(), vec![position])),
        }
    }
    found
}

fn items(lists: &ArrayRef) -> Result<ArrayRef> {
    let lists = lists.as_list_opt::<i32>().context("its rows are not in a list")?;
    let offsets = lists.offsets();
    let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
    Ok(lists.values().slice(start, end - start))
}

fn text_at(rows: &ArrayRef, path: &[usize]) -> Result<StringArray> {
    let (mut column, mut nulls) = (rows, None);
    for &position in path {
        nulls = NullBuffer::union(nulls.as_ref(), column.nulls());
        column = column.as_struct_opt().context("its rows differ in their fields")?.column(position);
    }
    let (offsets, values, own_nulls) = cast(column, &DataType::Utf8)?.as_string::<i32>().clone().into_parts();
    Ok(StringArray::try_new(offsets, values, NullBuffer::union(nulls.as_ref(), own_nulls.as_ref()))?)
}
