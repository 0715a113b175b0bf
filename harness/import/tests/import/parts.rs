//! A table's stored groups, and the parts that are cut from them.

use std::fs::{self, File};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int64Type;
use arrow::util::display::array_value_to_string;
use itertools::Itertools;
use layoutbench_import::{ExistingTable, OwnData, StoredGroup, cut_part, stored_groups};
use layoutbench_tables::Source;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::{Folder, assert_has, rows};

const GROUP_ROWS: usize = 100;

fn empty() -> Folder {
    Folder::with(&[("t/_SUCCESS", "")])
}

fn events(ids: Range<i64>, [id, kind]: [&str; 2]) -> RecordBatch {
    let kinds = StringArray::from_iter_values(ids.clone().map(|id| format!("k{}", id % 3)));
    let columns: [(_, ArrayRef); 2] = [(id, Arc::new(Int64Array::from_iter_values(ids))), (kind, Arc::new(kinds))];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn write(folder: &Folder, name: &str, rows: &RecordBatch) {
    let path = folder.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::create(path).unwrap();
    if name.ends_with(".orc") {
        let encoder = layoutbench_orc::Encoder::new(&rows.schema(), &Default::default()).unwrap();
        let mut writer = layoutbench_orc::Writer::with_encoder(file, encoder.clone()).unwrap();
        for start in (0..rows.num_rows()).step_by(GROUP_ROWS) {
            let stripe = rows.slice(start, GROUP_ROWS.min(rows.num_rows() - start));
            writer.append(encoder.encode_stripe(&[stripe]).unwrap()).unwrap();
        }
        writer.finish().unwrap();
        return;
    }
    let properties =
        WriterProperties::builder().set_max_row_group_row_count(Some(GROUP_ROWS)).set_bloom_filter_enabled(true);
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
    writer.write(rows).and_then(|()| writer.close()).unwrap();
}

/// 8 partitions of 3 files of 4 groups. The key is text, though most of its values look like numbers.
fn partitioned(extension: &str) -> Folder {
    let folder = empty();
    for file in 0..24 {
        let key = if file < 21 { (file / 3).to_string() } else { "x".to_owned() };
        write(
            &folder,
            &format!("t/shop={key}/{}.{extension}", file % 3),
            &events(file * 400..(file + 1) * 400, ["id", "kind"]),
        );
    }
    folder
}

fn groups(data: &OwnData) -> Vec<StoredGroup> {
    let table = &data.tables()[0];
    let all = (0..table.schema.fields().len()).collect_vec();
    stored_groups(data.stored(&table.name).unwrap(), &table.schema, &all).unwrap()
}

fn bounds(group: &StoredGroup) -> Vec<String> {
    let spell = |both: &[ArrayRef; 2]| both.iter().map(|it| array_value_to_string(it, 0).unwrap()).join("..");
    group.bounds.iter().map(|both| both.as_ref().map_or("?".to_owned(), spell)).collect()
}

/// A part of `t`, whose rows are checked against the table's and which is adopted as a layout.
fn part(folder: &Folder, wanted: u64) -> OwnData {
    let data = folder.open("t", 1.0).unwrap();
    let (table, place) = (&data.tables()[0], folder.path(&format!("part-{wanted}")));
    let part = cut_part(data.stored("t").unwrap(), table, wanted, &place).unwrap();
    let (all, some) = (rows(&data, 0).unwrap(), rows(&part, 0).unwrap());
    let ids = |rows: &RecordBatch| rows.column_by_name("id").unwrap().as_primitive::<Int64Type>().values().to_vec();
    let all_ids = ids(&all);
    let positions = ids(&some).into_iter().map(|id| all_ids.binary_search(&id).unwrap() as u32);
    assert_eq!(arrow::compute::take_record_batch(&all, &UInt32Array::from_iter_values(positions)).unwrap(), some);
    let existing = ExistingTable::open(part.stored("t").unwrap().clone(), table).unwrap();
    let manifest = existing.adopt(&place.with_extension("link"), || Ok(())).unwrap();
    assert_eq!((manifest.rows, manifest.fingerprint), part.fingerprint(&part.tables()[0]).unwrap());
    part
}

/// Its partitions, files, links, groups and rows.
fn counts(part: &OwnData) -> [usize; 5] {
    let files = &part.stored("t").unwrap().table;
    let links = files.paths().filter(|path| path.is_symlink()).count();
    [files.partitions.len(), files.file_count(), links, groups(part).len(), part.tables()[0].rows as usize]
}

#[test]
fn groups_come_in_the_order_of_the_rows_with_sizes_and_bounds() {
    for extension in ["parquet", "orc"] {
        let groups = groups(&partitioned(extension).open("t", 1.0).unwrap());
        let group = &groups[17];
        assert_eq!((groups.len(), group.partition, group.file, group.rows), (96, 1, 4, 100));
        assert_eq!(bounds(group), ["1700..1799", "k0..k2", "1..1"]);
        assert!(group.has_page_index && group.has_statistics);
        assert!(group.column_bytes[0] > 0 && group.column_bytes[2] == 0);
        assert!((1..group.column_bytes[1]).contains(&group.dictionary_bytes[1]));
    }
}

#[test]
fn drifted_and_positional_columns_have_bounds_in_the_tables_types() {
    for (extension, name) in [("parquet", "ID"), ("orc", "_col0")] {
        let folder = empty();
        write(&folder, &format!("t/0.{extension}"), &events(0..100, ["id", "kind"]));
        let narrow: ArrayRef = Arc::new(Int32Array::from_iter_values(100..150));
        write(&folder, &format!("t/1.{extension}"), &RecordBatch::try_from_iter([(name, narrow)]).unwrap());
        let group = groups(&folder.open("t", 1.0).unwrap()).remove(1);
        assert_eq!(bounds(&group), ["100..149", "?"]);
        assert_eq!(group.bounds[0].as_ref().unwrap()[0].as_primitive::<Int64Type>().value(0), 100);
        assert_eq!(group.column_bytes[1], 0);
        assert_eq!(counts(&part(&folder, 1000)), [1, 2, 1, 2, 150]);
    }
}

#[test]
fn a_part_takes_the_largest_units_of_which_enough_fit() {
    for extension in ["parquet", "orc"] {
        let folder = partitioned(extension);
        assert_eq!(counts(&part(&folder, 20_000)), [8, 24, 24, 96, 9600]);
        assert_eq!(counts(&part(&folder, 4800)), [4, 12, 12, 48, 4800]);
        assert_eq!(counts(&part(&folder, 1600)), [4, 4, 4, 16, 1600]);
        assert_eq!(counts(&part(&folder, 300)), [3, 3, 0, 3, 300]);
        assert_eq!(counts(&part(&folder, 50)), [2, 2, 0, 2, 50]);
    }
}

#[test]
fn row_groups_are_copied_with_their_indexes() {
    let folder = empty();
    write(&folder, "t/0.parquet", &events(0..1000, ["id", "kind"]));
    let (whole, part) = (groups(&folder.open("t", 1.0).unwrap()), part(&folder, 200));
    for (copy, original) in groups(&part).iter().zip_eq([&whole[2], &whole[7]]) {
        assert_eq!((&copy.column_bytes, bounds(copy)), (&original.column_bytes, bounds(original)));
        assert!(copy.has_page_index);
    }
    let file = File::open(part.stored("t").unwrap().table.paths().next().unwrap()).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    assert!(footer.row_group(1).columns().iter().all(|chunk| chunk.bloom_filter_offset().is_some()));
}

#[test]
fn a_delta_table_is_read_through_its_column_mapping_and_keeps_the_place_of_its_key() {
    for (mode, stored, links) in [("none", ["id", "day", "kind"], 4), ("name", ["c1", "c2", "c3"], 0)] {
        let folder = empty();
        let columns = [("id", "long"), ("day", "date"), ("kind", "string")].into_iter().zip(stored).zip(1..);
        let fields = columns.map(|(((name, data_type), stored), id)| {
            let mapping = json!({"delta.columnMapping.id": id, "delta.columnMapping.physicalName": stored});
            json!({"name": name, "type": data_type, "nullable": true, "metadata": if mode == "name" { mapping } else { json!({}) }})
        });
        let schema = json!({"type": "struct", "fields": fields.collect_vec()}).to_string();
        let mut log = vec![
            json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}),
            json!({"metaData": {"id": "t", "format": {"provider": "parquet", "options": {}}, "schemaString": schema,
                "partitionColumns": ["day"], "configuration": {"delta.columnMapping.mode": mode}}}),
        ];
        for file in 0..8 {
            let name = format!("t/{file}.parquet");
            write(&folder, &name, &events(file * 200..(file + 1) * 200, [stored[0], stored[2]]));
            let size = fs::metadata(folder.path(&name)).unwrap().len();
            log.push(json!({"add": {"path": &name[2..], "size": size, "modificationTime": 0, "dataChange": true,
                "partitionValues": {stored[1]: format!("2024-01-0{}", file + 1)}}}));
        }
        fs::create_dir(folder.path("t/_delta_log")).unwrap();
        fs::write(folder.path("t/_delta_log/00000000000000000000.json"), log.iter().join("\n")).unwrap();
        assert_eq!(
            bounds(&groups(&folder.open("t", 1.0).unwrap())[3]),
            ["300..399", "2024-01-02..2024-01-02", "k0..k2"]
        );
        assert_eq!(counts(&part(&folder, 800)), [4, 4, links, 8, 800]);
    }
}

#[test]
fn a_part_is_written_neither_into_its_table_nor_over_a_folder() {
    let folder = partitioned("parquet");
    let data = folder.open("t", 1.0).unwrap();
    fs::create_dir(folder.path("taken")).unwrap();
    for (place, cause) in [("t/part", "only read"), ("taken", "name a new folder")] {
        let error = cut_part(data.stored("t").unwrap(), &data.tables()[0], 100, &folder.path(place)).err().unwrap();
        assert_has(&format!("{error:#}"), &[cause]);
    }
    assert!(folder.path("taken").exists() && !folder.path("t/part").exists());
}
