//! What a layout means for one table.

use anyhow::{Context, Result, ensure};
use arrow::datatypes::DataType;
use itertools::Itertools;
use layoutbench_formats::encode::Encoder;
use layoutbench_formats::narrow;
use layoutbench_lake::stored_schema;
use layoutbench_spec::{Layout, TableFormat, check_clustering, join_buckets, unknown};
use layoutbench_tables::{Source, SourceTable};

use crate::key::Key;
use crate::partitions::MAX_FILES;
use crate::{clock, log, readable};

/// The order of a table's rows. Layouts with the same order share the work of sorting.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    pub partition: Vec<Key>,
    /// To sort or to cluster by.
    pub sort: Vec<Key>,
}

impl Order {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.partition.iter().chain(&self.sort)
    }
}

pub struct Plan {
    /// Only the keys that apply to the table, in one spelling, so that equal values mean equal files.
    pub layout: Layout,
    pub order: Order,
    /// The positions of the columns that the files hold.
    pub stored: Vec<usize>,
    /// What the files' names start with.
    pub stem: String,
}

/// Fails if `layout` cannot be written, or if a table is unknown. No `tables` means all. This makes no rows.
///
/// Gives what the layout means for each table: the keys that apply to it, with `date` spelled out.
pub fn check_layout(source: &dyn Source, tables: &[String], layout: &Layout) -> Result<Vec<Layout>> {
    ensure!(
        layout.files_per_partition.is_none() || layout.file_size.is_none(),
        "files_per_partition and file_size both decide where files end; keep one"
    );
    ensure!(layout.file_size.is_none_or(|size| size.as_u64() >= 1024), "file_size is under 1KiB; add a unit: 64MiB");
    ensure!(
        layout.files_per_partition.is_none_or(|files| files.get() as u64 <= MAX_FILES),
        "files_per_partition is over the limit of {MAX_FILES} files in a table"
    );
    log::check(layout)?;
    check_clustering(&layout.sort_by, &join_buckets(&layout.cluster_by), &layout.cluster_weights)?;
    let chosen = select(source, tables)?;
    let lists = [
        ("partition_by", &layout.partition_by),
        ("sort_by", &layout.sort_by),
        ("cluster_by", &layout.cluster_by),
        ("bloom_filters", &layout.bloom_filters),
    ];
    for (list, keys) in lists {
        join_buckets(keys).iter().try_for_each(|key| check_key(key, &chosen, source.tables())).context(list)?;
    }
    clock::check(layout, &chosen).context("ingest")?;
    let resolve = |table: &SourceTable| {
        readable::check_columns(source, table)?;
        let plan = Plan::new(source, table, layout)?;
        readable::check_names(table, &plan.order.partition).with_context(|| readable::label(source, table))?;
        // The format itself knows best which types and bloom filters it lacks.
        plan.encoder(table).with_context(|| readable::label(source, table))?;
        if !layout.table_format.is_hive() {
            log::define(table, &plan, "/".as_ref()).with_context(|| readable::label(source, table))?;
        }
        Ok(plan.layout)
    };
    chosen.into_iter().map(resolve).collect()
}

/// A key must suit each `chosen` table that has its column. One that only others have is no mistake, if it suits one.
fn check_key(text: &str, chosen: &[&SourceTable], all: &[SourceTable]) -> Result<()> {
    for table in chosen {
        Key::resolve(text, table)?;
    }
    if all.iter().any(|table| matches!(Key::resolve(text, table), Ok(Some(_)))) {
        return Ok(());
    }
    for table in all {
        Key::resolve(text, table)
            .with_context(|| format!("`{text}` applies to no chosen table, and not to `{}` either", table.name))?;
    }
    Err(Key::unknown(text, all))
}

/// The tables of these names, each once, or all if there is no name.
pub fn select<'a>(source: &'a dyn Source, names: &[String]) -> Result<Vec<&'a SourceTable>> {
    let all = source.tables();
    let find = |name: &String| {
        let known = all.iter().map(|table| &table.name);
        all.iter().find(|table| table.name == *name).ok_or_else(|| unknown("table", name, known))
    };
    if names.is_empty() { Ok(all.iter().collect()) } else { names.iter().unique().map(find).collect() }
}

impl Plan {
    pub fn new(source: &dyn Source, table: &SourceTable, layout: &Layout) -> Result<Self> {
        let resolve = |texts: &[String]| -> Result<Vec<Key>> {
            let texts = join_buckets(texts);
            let keys: Vec<_> = texts.iter().filter_map(|text| Key::resolve(text, table).transpose()).try_collect()?;
            let keys = keys.into_iter().unique_by(|key| key.spelling.clone()).collect_vec();
            ensure!(keys.iter().map(|key| &key.name).all_unique(), "a column can have only one number of buckets");
            Ok(keys)
        };
        let mut partition = resolve(&layout.partition_by)?;
        let is_iceberg = layout.table_format == TableFormat::Iceberg;
        if is_iceberg {
            partition.iter_mut().for_each(|key| key.hide(table));
        }
        // A partition key has one value in each file, so it neither orders nor filters anything there.
        let in_files = |keys: Vec<Key>| keys.into_iter().filter(|key| !partition.contains(key)).collect_vec();
        let sort = in_files(resolve(&[&layout.sort_by[..], &layout.cluster_by].concat())?);
        let bloom = in_files(resolve(&layout.bloom_filters)?);
        // A table that has just one of the columns to cluster by is sorted by it.
        let is_clustered = !layout.cluster_by.is_empty() && sort.len() > 1;
        let is_key = |column: &usize| partition.iter().any(|key| key.whole_column() == Some(*column));
        // Iceberg's files hold every column.
        let stored = (0..table.schema.fields().len()).filter(|column| is_iceberg || !is_key(column)).collect_vec();
        ensure!(!stored.is_empty(), "partition_by leaves no column of {} for its files; use fewer keys", table.name);
        check_types(&partition, &sort, &bloom)?;

        let is_split = if layout.partition_by.is_empty() {
            table.date_column.is_some() || source.tables().iter().all(|table| table.date_column.is_none())
        } else {
            !partition.is_empty()
        };
        let spell = |keys: &[Key]| keys.iter().map(|key| key.spelling.clone()).collect();
        let layout = Layout {
            codec: Some(layout.codec()),
            partition_by: spell(&partition),
            files_per_partition: layout.files_per_partition.filter(|files| is_split && files.get() > 1),
            file_size: layout.file_size.filter(|_| is_split),
            commits: layout.commits.filter(|commits| is_split && commits.get() > 1),
            ingest: clock::resolve(layout, table),
            sort_by: if is_clustered { Vec::new() } else { spell(&sort) },
            cluster_by: if is_clustered { spell(&sort) } else { Vec::new() },
            cluster_weights: weights_of(&sort, table, layout)?,
            bloom_filters: spell(&bloom),
            key_naming: if is_split { layout.key_naming } else { Default::default() },
            storage: None,
            ..layout.clone()
        };
        let stem = source.shard().map_or("part".into(), |shard| format!("part-{:05}", shard.number));
        Ok(Self { layout, order: Order { partition, sort }, stem, stored })
    }

    /// For the table's rows with their decimals narrowed.
    pub fn encoder(&self, table: &SourceTable) -> Result<Encoder> {
        let format = self.layout.table_format;
        let schema =
            if format.is_hive() { table.schema.clone() } else { stored_schema(format, table.schema.fields())?.into() };
        Encoder::new(&narrow::schema(&schema), &self.stored, &self.layout)
    }

    /// Whether rows can go to their one file as they come. Otherwise all must be seen first.
    pub fn streams(&self) -> bool {
        self.order.keys().next().is_none()
            && self.layout.files_per_partition.is_none()
            && self.layout.file_size.is_none()
    }
}

/// The weights of those keys to cluster by that apply to a table, or none if they are equal.
fn weights_of(keys: &[Key], table: &SourceTable, layout: &Layout) -> Result<Vec<u32>> {
    let mut weighted = Vec::new();
    for (text, &weight) in join_buckets(&layout.cluster_by).iter().zip(&layout.cluster_weights) {
        weighted.extend(Key::resolve(text, table)?.map(|key| (key, weight)));
    }
    let weight_of = |key: &Key| weighted.iter().find(|(own, _)| own == key).map(|(_, weight)| *weight);
    let weights = keys.iter().filter_map(weight_of).collect_vec();
    Ok(if weights.iter().all_equal() { Vec::new() } else { weights })
}

fn check_types(partition: &[Key], sort: &[Key], bloom: &[Key]) -> Result<()> {
    use DataType::*;

    for Key { name, data_type, .. } in partition {
        let remedy = if data_type.is_temporal() { format!("; use a grain such as day({name})") } else { String::new() };
        ensure!(
            data_type.is_integer() || matches!(data_type, Boolean | Utf8 | LargeUtf8 | Date32 | Decimal128(..)),
            "cannot partition by `{name}`, since engines disagree on {data_type} in folder names{remedy}"
        );
    }
    for Key { name, data_type, .. } in sort {
        let has_order =
            data_type.is_primitive() || matches!(data_type, Boolean | Utf8 | LargeUtf8 | Binary | FixedSizeBinary(_));
        ensure!(has_order, "cannot sort by `{name}`, which has the type {data_type}");
    }
    for key in bloom {
        ensure!(
            key.whole_column().is_some() && !key.data_type.is_nested(),
            "`{}` cannot have a bloom filter: only a column of single values can",
            key.spelling
        );
    }
    Ok(())
}

/// The orders in which the rows must be sorted for these plans.
pub fn distinct_orders<'a>(plans: impl Iterator<Item = &'a Plan>) -> Vec<&'a Order> {
    let mut distinct = Vec::new();
    for Plan { order, .. } in plans.filter(|plan| !plan.streams()) {
        if !distinct.contains(&order) {
            distinct.push(order);
        }
    }
    distinct
}
