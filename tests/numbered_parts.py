"""Tables of small files in which every row has its own id, so that a lost or repeated row shows."""

import os
import shutil

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

ROWS = 50


def write_part(path, number):
    """Part `number` has ids that no other part has, and bytes that do not compress."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ids = range(number * ROWS, (number + 1) * ROWS)
    pq.write_table(pa.table({"id": ids, "noise": [os.urandom(64) for _ in ids]}), path)


def write_table(table, partitions, files):
    for number in range(partitions * files):
        write_part(table / f"day={number % partitions}" / f"part-{number}.parquet", number)
    return list(range(partitions * files * ROWS))


def ids_by_duckdb(table):
    # This pattern reaches into hidden folders too.
    with duckdb.connect(config={"threads": 1}) as db:
        return db.sql(f"SELECT id FROM '{table}/**/*.parquet' ORDER BY id").fetchnumpy()["id"].tolist()


def ids_by_pyarrow(table):
    return sorted(ds.dataset(table).to_table(columns=["id"])["id"].to_pylist())


def linked_copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, copy_function=os.link)


def assert_finished(table, ids, files):
    assert ids_by_pyarrow(table) == ids
    assert len(list(table.rglob("*.parquet"))) == files
    assert not list(table.parent.rglob("*.layoutbench-work"))


def state_after_kill(table):
    slots = table.with_name(f".{table.name}.layoutbench-work")
    for state in ["trash", "journal.json", "staged"]:
        if list(slots.glob(f"*/{state}")):
            return state
    return "nothing staged"
