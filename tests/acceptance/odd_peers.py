"""Does one job with another tool, and prints the seconds that it took without starting Python and the library.

usage: odd_peers.py TOOL JOB SOURCE OUT KEY LIMIT

JOB is `flat`, `partitioned` or `sorted`, perhaps with `-orc`, or `merge` or `inspect`. After LIMIT seconds, this stops.
"""

import importlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Timer


def with_polars(pl, job, source, out, key):
    if job == "merge":
        return by_partition(
            source,
            out,
            lambda folder, file: pl.scan_parquet(folder, hive_partitioning=False).sink_parquet(
                file, compression="snappy", maintain_order=False
            ),
        )
    rows = pl.scan_parquet(source)
    target = pl.PartitionBy(out, key=key, include_key=False) if job == "partitioned" else out / "0.parquet"
    (rows.sort(key) if job == "sorted" else rows).sink_parquet(target, compression="snappy", mkdir=True)


def with_duckdb(duckdb, job, source, out, key):
    db = duckdb.connect(config={"enable_external_file_cache": False})
    db.sql("set enable_progress_bar = false")
    files = f"'{source}/**/*.parquet'"
    if job == "inspect":
        return db.sql(f"select sum(num_rows), sum(num_row_groups) from parquet_file_metadata({files})").fetchall()
    if job == "merge":
        copy = "copy (from read_parquet('{}/*.parquet', hive_partitioning = false)) to '{}'"
        return by_partition(source, out, lambda folder, file: db.sql(copy.format(folder, file)))
    if job == "partitioned":
        return db.sql(f"copy (from {files}) to '{out}' (format parquet, partition_by {key})")
    db.sql(f"copy (from {files} {f'order by {key}' * (job == 'sorted')}) to '{out}/0.parquet'")


def with_pyarrow(ds, job, source, out, key):
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
    from pyarrow import orc

    def write(rows, folder):
        folder.mkdir(exist_ok=True)
        if job.endswith("-orc"):
            orc.write_table(rows, folder / "0.orc", compression="zlib", dictionary_key_size_threshold=0.8)
        else:
            pq.write_table(rows, folder / "0.parquet", compression="snappy")

    if job == "inspect":
        return ds.dataset(source).count_rows()
    if job == "merge":
        return by_partition(source, out, lambda folder, file: write(ds.dataset(folder).to_table(), file.parent))
    rows = ds.dataset(source, partitioning="hive").to_table()
    if not job.startswith("partitioned"):
        return write(rows.sort_by(key) if job.startswith("sorted") else rows, out)
    rows, start, writes = rows.sort_by(key), 0, []
    with ThreadPoolExecutor() as pool:
        for run in pc.value_counts(rows[key]).to_pylist():
            part = rows.slice(start, run["counts"]).drop_columns(key)
            writes.append(pool.submit(write, part, out / f"{key}={run['values']}"))
            start += run["counts"]
        return [done.result() for done in writes]


def by_partition(source, out, merge):
    """A partition of one file is copied."""
    for folder in source.iterdir():
        (out / folder.name).mkdir()
        match list(folder.iterdir()):
            case [only]:
                (out / folder.name / only.name).write_bytes(only.read_bytes())
            case _:
                merge(folder, out / folder.name / "0.parquet")


def stop():
    print("inf", flush=True)
    os._exit(0)


def main(tool, job, source, out, key, limit):
    library = importlib.import_module("pyarrow.dataset" if tool == "pyarrow" else tool)
    Path(out).mkdir()
    alarm = Timer(float(limit), stop)
    alarm.daemon = True
    alarm.start()
    start = time.perf_counter()
    globals()[f"with_{tool}"](library, job, Path(source), Path(out), key)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
