"""`consolidate --rewrite-all` gives another writer's table the layout that `generate` gives its rows."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = """SELECT range % 2 AS part, range AS id, hash(range) % 5000 AS "User", 'item' || hash(range + 1) % 900 AS item
          FROM range(200000)"""
KEYS = ["--cluster-weights", "1,4", "--row-group-rows", 25000, "--codec", "zstd", "--bloom-filters", "id"]


def by_pyarrow(folder):
    pq.write_to_dataset(pa.table(duckdb.sql(ROWS)), folder, partition_cols=["part"], use_threads=False)


def by_duckdb(folder):
    duckdb.sql(f"COPY ({ROWS}) TO '{folder}' (FORMAT parquet, PARTITION_BY (part))")


def chunks(folder):
    """What each column chunk holds, and how."""
    found = []
    for path in sorted(folder.rglob("*.parquet")):
        footer = pq.read_metadata(path)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                assert chunk.has_column_index and chunk.has_offset_index
                bounds = chunk.statistics.min, chunk.statistics.max
                has_filter = chunk.bloom_filter_offset is not None
                found.append((path.parent.name, chunk.num_values, bounds, chunk.compression, has_filter))
    return found


@pytest.mark.parametrize("write", [by_pyarrow, by_duckdb])
def test_the_layout_is_that_of_generate(layoutbench, tmp_path, write):
    table, generated = tmp_path / "visits", tmp_path / "generated"
    write(table)
    layoutbench("generate", table, "--out", generated, "--partition-by", "part", "--cluster-by", "item,User", *KEYS)
    layoutbench("consolidate", table, "--rewrite-all", "--cluster-by", "ITEM,user", *KEYS)
    assert chunks(table) == chunks(generated) != []
