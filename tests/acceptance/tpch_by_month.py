"""TPC-H by month in other tools: `tpch_by_month.py duckdb|polars|pyarrow SCALE OUT` prints the seconds that it took.

tpcgen-cli writes flat Parquet, and the named tool divides the two fact tables. Both use Snappy.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

DATES = {"lineitem": "l_shipdate", "orders": "o_orderdate"}


def with_duckdb(flat: Path, date: str, out: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
    rows = duckdb.read_parquet(str(flat)).select(f"*, year({date}) * 100 + month({date}) AS month")
    rows.write_parquet(str(out), compression="snappy", partition_by=["month"])


def with_polars(flat: Path, date: str, out: Path) -> None:
    rows = pl.scan_parquet(flat).with_columns(month=pl.col(date).dt.year() * 100 + pl.col(date).dt.month())
    rows.sink_parquet(pl.PartitionBy(out, key="month", include_key=False), compression="snappy", mkdir=True)


def with_pyarrow(flat: Path, date: str, out: Path) -> None:
    rows = pq.read_table(flat)
    plain = pa.schema(
        field.with_type(pa.string()) if field.type == pa.string_view() else field for field in rows.schema
    )
    rows = rows.cast(plain).combine_chunks()
    months = pc.add(pc.multiply(pc.year(rows[date]), 100), pc.month(rows[date]))
    order, start = pc.sort_indices(months), 0

    def write(month: int, positions: pa.Array) -> None:
        (out / f"month={month}").mkdir(parents=True)
        pq.write_table(rows.take(positions), out / f"month={month}/0.parquet", compression="snappy")

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        writes = []
        for month, count in sorted(tuple(it.values()) for it in pc.value_counts(months).to_pylist()):
            writes.append(pool.submit(write, month, order.slice(start, count)))
            start += count
        for done in writes:
            done.result()


def main(tool: str, scale: str, out: Path) -> None:
    divide = {"duckdb": with_duckdb, "polars": with_polars, "pyarrow": with_pyarrow}[tool]
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        start = time.perf_counter()
        subprocess.run(["tpcgen-cli", "tpch", "parquet", "-q", "-s", scale, "-o", folder], check=True)
        for flat in sorted(Path(folder).glob("*.parquet")):
            if flat.stem in DATES:
                divide(flat, DATES[flat.stem], out / flat.stem)
            else:
                (out / flat.stem).mkdir()
                flat.rename(out / flat.stem / "0.parquet")
        print(f"{time.perf_counter() - start:.3f}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
