"""Logs and files that the formats allow, and that their usual writers seldom make."""

import datetime
import json
import math

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from lake_readers import library, make_the_folder_its_catalog
from lake_writers import create_in_sqlite


def test_a_copied_file_keeps_its_nan(layoutbench, query, tmp_path):
    rows = pa.table({"x": [1.0, math.nan, 1.0]})
    create_in_sqlite(tmp_path / "t", rows.schema).append(rows)
    layoutbench("consolidate", tmp_path / "t", "--out", tmp_path / "copy")
    assert query(tmp_path / "copy", "SELECT count(*) AS n FROM copy WHERE isnan(x)") == [{"n": 1}]


def test_bounds_that_are_cut_short_are_not_taken_for_values(query, tmp_path):
    text = "a" * 32 + "z"
    write_deltalake(tmp_path / "t", pa.table({"s": [text]}))
    commit = tmp_path / f"t/_delta_log/{0:020}.json"
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    [add] = (action["add"] for action in actions if "add" in action)
    bound = {"s": text[:32]}
    add["stats"] = json.dumps({"numRecords": 1, "minValues": bound, "maxValues": bound, "nullCount": {"s": 0}})
    commit.write_text("\n".join(map(json.dumps, actions)))
    assert query(tmp_path / "t", f"SELECT s FROM t WHERE s = '{text}'") == [{"s": text}]


def test_a_log_that_ends_with_a_bare_checkpoint_is_inspected(layoutbench, tmp_path):
    for number in range(3):
        write_deltalake(tmp_path / "t", pa.table({"id": [number]}), mode="append")
    DeltaTable(tmp_path / "t").create_checkpoint()
    for commit in (tmp_path / "t/_delta_log").glob("*.json"):
        commit.unlink()
    assert json.loads(layoutbench("inspect", tmp_path / "t", "--json").stdout)["rows"] == 3


def test_a_manifest_list_without_its_blocks_is_damage(layoutbench, tmp_path):
    rows = pa.table({"id": [1]})
    create_in_sqlite(tmp_path / "t", rows.schema).append(rows)
    [manifest_list] = (tmp_path / "t/metadata").glob("snap-*.avro")
    content = manifest_list.read_bytes()
    marker = content[-16:]
    manifest_list.write_bytes(content[: content.index(marker) + len(marker)])
    assert "lists no manifest" in layoutbench("inspect", tmp_path / "t", status=2).stderr


@pytest.mark.parametrize("key", ["day", "a b-é"])
def test_new_files_go_to_the_data_path_under_any_key(layoutbench, query, tmp_path, key):
    rows = pa.table({"id": [1, 2], key: [7, 7]})
    table = create_in_sqlite(tmp_path / "t", rows.schema)
    with table.transaction() as transaction:
        transaction.set_properties({"write.data.path": (tmp_path / "elsewhere").as_uri()})
    with table.update_spec() as spec:
        spec.add_identity(key)
    table.append(rows[:1])
    table.append(rows[1:])
    make_the_folder_its_catalog(tmp_path / "t")
    layoutbench("consolidate", tmp_path / "t")
    assert len(list((tmp_path / "elsewhere").rglob("part-*.parquet"))) == 1
    assert library("iceberg", tmp_path / "t").rows().sort_by("id").to_pylist() == rows.to_pylist()
    assert query(tmp_path / "t", "SELECT * FROM t ORDER BY id") == rows.to_pylist()


def test_purge_asks_which_of_two_dates_to_go_by(layoutbench, tmp_path):
    rows = pa.table({"id": [1], "dt": [str(datetime.date.today())], "birth": [datetime.date(1980, 1, 1)]})
    write_deltalake(tmp_path / "t", rows, partition_by=["dt", "birth"])
    assert "birth or dt" in layoutbench("purge", tmp_path / "t", "--older-than", "30d", status=2).stderr
    assert "DELETE" not in layoutbench("purge", tmp_path / "t", "--older-than", "30d", "--date-key", "dt").stdout


def test_purge_tells_of_files_from_before_the_partitioning(layoutbench, tmp_path):
    rows = pa.table({"id": [1, 2], "dt": ["2020-01-01", "2020-01-02"]})
    table = create_in_sqlite(tmp_path / "t", rows.schema)
    table.append(rows[:1])
    with table.update_spec() as spec:
        spec.add_identity("dt")
    table.append(rows[1:])
    with table.update_schema() as schema:
        schema.rename_column("dt", "day")
    printed = layoutbench("purge", tmp_path / "t", "--older-than", "30d").stdout
    assert "-- kept: 1 partition" in printed
    assert "WHERE (`day` = '2020-01-02');" in printed
