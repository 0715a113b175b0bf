//! The statements that take a table as near to a layout as its own system can.

use itertools::Itertools;
use layoutbench_lake::{quote_name, quote_text, spark};
use layoutbench_spec::{Codec, Format, Layout, TableFormat};
use serde::Serialize;

/// What the name of a copy ends with.
const COPY_ENDING: &str = "_rewritten";

const ROW_GROUPS: &str = "the rows in a row group";
const FILE_SIZE: &str = "the size of the files";

#[derive(Debug, Clone, Serialize)]
pub struct Statement {
    pub system: String,
    /// One or more statements for one session, each ending in a semicolon.
    pub sql: String,
    /// What the system cannot reproduce.
    pub note: Option<String>,
}

/// `table` is the name in the system's catalog, with dots between its parts. `columns` include the partition keys.
///
/// There are none for a layout whose order or Hive folders are by anything but columns, such as `month(time)`.
pub fn statements(table: &str, location: &str, columns: &[String], layout: &Layout) -> Vec<Statement> {
    let folders = if layout.table_format.is_hive() { &layout.partition_by[..] } else { &[] };
    if !layout.sort_by.iter().chain(&layout.cluster_by).chain(folders).all(|key| columns.contains(key)) {
        return Vec::new();
    }
    match layout.table_format {
        TableFormat::Delta => vec![delta_in_spark(location, layout)],
        TableFormat::Iceberg => vec![iceberg_in_spark(table, layout), iceberg_in_trino(table, layout)],
        TableFormat::Hive => vec![copy_in_spark(table, columns, layout), copy_in_trino(table, columns, layout)],
    }
}

/// A [`Statement`] in the making.
#[derive(Default)]
struct Script {
    lines: Vec<String>,
    /// The parts of the layout that it does not give.
    gaps: Vec<&'static str>,
}

impl Script {
    fn lacks_if(&mut self, is_lacking: bool, part: &'static str) {
        if is_lacking {
            self.gaps.push(part);
        }
    }

    fn lacks_clustering(&mut self, layout: &Layout, part: &'static str) {
        self.lacks_if(!layout.cluster_by.is_empty(), part);
        self.lacks_if(!layout.cluster_weights.iter().all_equal(), "the weights");
    }

    fn finish(self, system: &str) -> Statement {
        let gaps = match &self.gaps[..] {
            [] => None,
            [only] => Some((*only).to_owned()),
            [others @ .., last] => Some(format!("{} or {last}", others.join(", "))),
        };
        let note = gaps.map(|gaps| format!("{system} does not reproduce {gaps}, so the measured gain may not hold."));
        Statement { system: system.to_owned(), sql: self.lines.join("\n"), note }
    }
}

fn delta_in_spark(location: &str, layout: &Layout) -> Statement {
    let mut settings = spark_options(layout);
    settings.extend(layout.file_size.map(|size| setting("spark.databricks.delta.optimize.maxFileSize", size.as_u64())));
    // A Z-order by several columns would blur the first, which a sort keeps sharp.
    let zorder_by = layout.sort_by.get(..1).unwrap_or(&layout.cluster_by);
    if !zorder_by.is_empty() {
        settings.push(setting("spark.databricks.io.skipping.mdc.sortWithinFiles", true));
    }
    let mut script = Script { lines: settings.iter().map(set_in_spark).collect(), ..Script::default() };
    script.lines.push(spark::optimize(&spark::delta_name(location), zorder_by));
    script.lacks_clustering(layout, "the clustering (it has a Z-order of its own)");
    script.lacks_if(!layout.sort_by.is_empty(), "the exact order (it cuts the first column into ranges)");
    script.lacks_if(zorder_by.is_empty(), "the layout in large or lone files (it leaves them as they are)");
    script.finish("Spark")
}

fn iceberg_in_spark(table: &str, layout: &Layout) -> Statement {
    let (name, mut script) = (qualified(table, quote_name), Script::default());
    let mut properties = vec![setting("write.parquet.compression-codec", spark_codec(layout))];
    properties.extend(layout.file_size.map(|size| setting("write.target-file-size-bytes", size.as_u64())));
    let bloom_filter = |column| setting(&format!("write.parquet.bloom-filter-enabled.column.{column}"), true);
    properties.extend(layout.bloom_filters.iter().map(bloom_filter));
    script.lines.push(format!("ALTER TABLE {name} SET TBLPROPERTIES ({});", spark_properties(&properties)));
    script.lines.push(spark::rewrite_data_files(&name, &layout.sort_by, &layout.cluster_by, true));
    script.lacks_clustering(layout, "the clustering (it has a Z-order of its own)");
    script.gaps.push("the rows in a row group (write.parquet.row-group-size-bytes gives their bytes)");
    script.finish("Spark")
}

fn iceberg_in_trino(table: &str, layout: &Layout) -> Statement {
    let (name, order, mut script) = (qualified(table, trino_name), nearest_sort(layout), Script::default());
    // These texts are parsed as names again, and quoted ones must be in lower case.
    let sorted_by = trino_list("sorted_by", &order.iter().map(|column| trino_name(column)).collect_vec());
    script.lines.extend(sorted_by.map(|property| format!("ALTER TABLE {name} SET PROPERTIES {property};")));
    script
        .lines
        .push("-- Leave out the next statement in an older Trino, such as 434, which lacks its properties.".to_owned());
    let mut properties = vec![format!("compression_codec = '{}'", trino_codec(layout))];
    properties.extend(trino_list("parquet_bloom_filter_columns", &layout.bloom_filters));
    script.lines.push(format!("ALTER TABLE {name} SET PROPERTIES {};", properties.join(", ")));
    script.lines.push(format!("ALTER TABLE {name} EXECUTE optimize(file_size_threshold => '1TB');"));
    script.lacks_clustering(layout, "the clustering (it only sorts)");
    script.lacks_if(!order.is_empty(), "the order across files");
    script.gaps.extend([ROW_GROUPS, FILE_SIZE, "the layout in a partition of one file"]);
    script.finish("Trino")
}

/// The copy is a new table in the catalog's own folder, so it cannot overwrite anything.
fn copy_in_spark(table: &str, columns: &[String], layout: &Layout) -> Statement {
    let mut script = Script { lines: spark_options(layout).iter().map(set_in_spark).collect(), ..Script::default() };
    let clause = |start: &str, names: &[String], end: &str| {
        if names.is_empty() { String::new() } else { format!("{start}{}{end}", spark::quote_names(names)) }
    };
    script.lines.push(format!(
        "CREATE TABLE {} USING {}{}\nAS SELECT {} FROM {}{};",
        qualified(&format!("{table}{COPY_ENDING}"), quote_name),
        layout.format,
        clause(" PARTITIONED BY (", &layout.partition_by, ")"),
        spark::quote_names(&keys_last(columns, layout)),
        qualified(table, quote_name),
        clause(" ORDER BY ", &[layout.partition_by.clone(), nearest_sort(layout)].concat(), ""),
    ));
    script.lacks_clustering(layout, "the clustering (it only sorts)");
    script.lacks_if(layout.file_size.is_some(), FILE_SIZE);
    script.finish("Spark")
}

fn copy_in_trino(table: &str, columns: &[String], layout: &Layout) -> Statement {
    let (order, mut script) = (nearest_sort(layout), Script::default());
    let mut properties = vec![format!("format = '{}'", layout.format.to_string().to_uppercase())];
    properties.extend(trino_list("partitioned_by", &layout.partition_by));
    // Trino sorts only the files of a table with buckets.
    if let Some(first) = order.get(..1) {
        properties.extend(trino_list("bucketed_by", first));
        properties.push("bucket_count = 1".to_owned());
        properties.extend(trino_list("sorted_by", &order));
    }
    properties.extend(trino_list(&format!("{}_bloom_filter_columns", layout.format), &layout.bloom_filters));
    script.lines.push(format!(
        "CREATE TABLE {} WITH ({})\nAS SELECT {} FROM {};",
        qualified(&format!("{table}{COPY_ENDING}"), trino_name),
        properties.join(", "),
        keys_last(columns, layout).iter().map(|column| trino_name(column)).join(", "),
        qualified(table, trino_name),
    ));
    script.lacks_clustering(layout, "the clustering (it only sorts)");
    script.lacks_if(!order.is_empty(), "the order without a bucket (which cannot be by a timestamp or a decimal)");
    script.gaps.extend(["the codec (that is the catalog's)", ROW_GROUPS, FILE_SIZE]);
    script.finish("Trino")
}

/// The columns to sort by, or those to cluster by with the heaviest first.
fn nearest_sort(layout: &Layout) -> Vec<String> {
    let weight = |position: usize| std::cmp::Reverse(layout.cluster_weights.get(position));
    let clustered = layout.cluster_by.iter().enumerate().sorted_by_key(|(position, _)| weight(*position));
    layout.sort_by.iter().chain(clustered.map(|(_, column)| column)).cloned().collect()
}

/// Hive's tables have their partition keys after the other columns.
fn keys_last(columns: &[String], layout: &Layout) -> Vec<String> {
    let stored = columns.iter().filter(|column| !layout.partition_by.contains(column));
    stored.chain(&layout.partition_by).cloned().collect()
}

fn qualified(table: &str, quote: fn(&str) -> String) -> String {
    table.split('.').map(quote).join(".")
}

type Setting = (String, String);

fn setting(key: &str, value: impl ToString) -> Setting {
    (key.to_owned(), value.to_string())
}

/// Those of Spark's own writers of Parquet and ORC.
fn spark_options(layout: &Layout) -> Vec<Setting> {
    let rows = layoutbench_writer::Sizes::of(layout).group.rows;
    let mut settings = vec![setting(&format!("spark.sql.{}.compression.codec", layout.format), spark_codec(layout))];
    match layout.format {
        Format::Parquet => {
            settings.push(setting("parquet.block.row.count.limit", rows));
            let bloom_filter = |column| setting(&format!("parquet.bloom.filter.enabled#{column}"), true);
            settings.extend(layout.bloom_filters.iter().map(bloom_filter));
        }
        Format::Orc => {
            settings.push(setting("orc.stripe.row.count", rows));
            if !layout.bloom_filters.is_empty() {
                settings.push(setting("orc.bloom.filter.columns", layout.bloom_filters.join(",")));
            }
        }
    }
    settings
}

fn set_in_spark((key, value): &Setting) -> String {
    let word = |text: &str| {
        let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric() || "._".contains(character));
        if is_plain { text.to_owned() } else { quote_name(text) }
    };
    format!("SET {} = {};", word(key), word(value))
}

fn spark_properties(properties: &[Setting]) -> String {
    properties.iter().map(|(key, value)| format!("{} = {}", quote_text(key), quote_text(value))).join(", ")
}

fn spark_codec(layout: &Layout) -> &'static str {
    match (layout.codec(), layout.format) {
        (Codec::None, _) => "uncompressed",
        (Codec::Snappy, _) => "snappy",
        (Codec::Zstd, _) => "zstd",
        (Codec::Gzip | Codec::Zlib, Format::Parquet) => "gzip",
        (Codec::Gzip | Codec::Zlib, Format::Orc) => "zlib",
        (Codec::Lz4, Format::Parquet) => "lz4_raw",
        (Codec::Lz4, Format::Orc) => "lz4",
    }
}

fn trino_codec(layout: &Layout) -> &'static str {
    match layout.codec() {
        Codec::None => "NONE",
        Codec::Snappy => "SNAPPY",
        Codec::Zstd => "ZSTD",
        Codec::Gzip | Codec::Zlib => "GZIP",
        Codec::Lz4 => "LZ4",
    }
}

/// Trino has all names in lower case.
fn trino_name(name: &str) -> String {
    format!("\"{}\"", name.to_lowercase().replace('"', "\"\""))
}

/// A property that lists columns, unless there are none.
fn trino_list(property: &str, columns: &[String]) -> Option<String> {
    let texts = columns.iter().map(|column| format!("'{}'", column.to_lowercase().replace('\'', "''"))).join(", ");
    (!columns.is_empty()).then(|| format!("{property} = ARRAY[{texts}]"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn of(layout: Value) -> Vec<Statement> {
        let columns = ["day", "id", "User", "it's"].map(String::from);
        statements("shop.events", "/lake/events", &columns, &serde_json::from_value(layout).unwrap())
    }

    fn clustered(table_format: &str) -> Vec<Statement> {
        of(json!({
            "table_format": table_format, "partition_by": "day", "cluster_by": ["id", "User"], "cluster_weights": [1, 4],
            "row_group_rows": 500, "file_size": "1MiB", "codec": "zstd", "bloom_filters": "it's",
        }))
    }

    #[test]
    fn delta_gets_a_z_order_and_a_note_that_it_is_another() {
        let [spark] = &clustered("delta")[..] else { panic!("one system") };
        let expected = "SET spark.sql.parquet.compression.codec = zstd;
SET parquet.block.row.count.limit = 500;
SET `parquet.bloom.filter.enabled#it's` = true;
SET spark.databricks.delta.optimize.maxFileSize = 1048576;
SET spark.databricks.io.skipping.mdc.sortWithinFiles = true;
OPTIMIZE delta.`/lake/events` ZORDER BY (`id`, `User`);";
        assert_eq!(spark.sql, expected);
        assert!(spark.note.as_ref().unwrap().contains("Z-order of its own) or the weights, so the measured gain"));
        let sorted = of(json!({"table_format": "delta", "sort_by": ["User", "id"]}));
        assert!(sorted[0].sql.ends_with("ZORDER BY (`User`);"));
    }

    #[test]
    fn iceberg_gets_properties_and_has_all_files_rewritten() {
        let [spark, trino] = &clustered("iceberg")[..] else { panic!("two systems") };
        let expected = r"ALTER TABLE `shop`.`events` SET TBLPROPERTIES ('write.parquet.compression-codec' = 'zstd', 'write.target-file-size-bytes' = '1048576', 'write.parquet.bloom-filter-enabled.column.it\'s' = 'true');
CALL system.rewrite_data_files(table => '`shop`.`events`', strategy => 'sort', sort_order => 'zorder(`id`, `User`)', options => map('rewrite-all', 'true'));";
        assert_eq!(spark.sql, expected);
        assert!(
            trino.sql.contains(r#"sorted_by = ARRAY['"user"', '"id"'];"#)
                && trino.sql.contains("'ZSTD', parquet_bloom_filter_columns = ARRAY['it''s'];")
        );
    }

    #[test]
    fn hive_folders_get_a_copy_that_is_sorted_by_the_heaviest_column() {
        let [spark, trino] = &clustered("hive")[..] else { panic!("two systems") };
        let expected = "CREATE TABLE `shop`.`events_rewritten` USING parquet PARTITIONED BY (`day`)
AS SELECT `id`, `User`, `it's`, `day` FROM `shop`.`events` ORDER BY `day`, `User`, `id`;";
        assert!(spark.sql.ends_with(expected), "{}", spark.sql);
        assert!(trino.sql.contains("bucketed_by = ARRAY['user'], bucket_count = 1, sorted_by = ARRAY['user', 'id']"));
        assert!(trino.sql.ends_with(r#"SELECT "id", "user", "it's", "day" FROM "shop"."events";"#));
    }

    #[test]
    fn a_plain_sort_needs_no_note_in_spark_and_a_grain_has_no_statement() {
        assert_eq!(of(json!({"sort_by": "id"}))[0].note, None);
        assert!(of(json!({"sort_by": "month(day)"})).is_empty());
        assert!(of(json!({"partition_by": "month(day)"})).is_empty());
        assert_eq!(of(json!({"partition_by": "month(day)", "table_format": "iceberg"})).len(), 2);
    }
}
