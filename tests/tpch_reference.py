"""The rows of TPC-H as tpcgen-cli makes them."""

import subprocess

import duckdb


def assert_rows_of_tpcgen(layouts, scale, scratch):
    """Each of the `layouts` is a folder of Parquet tables."""
    subprocess.run(["tpcgen-cli", "tpch", "parquet", "-q", "-s", str(scale), "-o", scratch], check=True)
    files = list(scratch.glob("*.parquet"))
    assert len(files) == 8 and layouts
    for file in files:
        expected = duckdb.read_parquet(str(file))
        digest = f"count(*), sum(hash({', '.join(expected.columns)}))"
        for layout in layouts:
            found = duckdb.read_parquet(f"{layout}/{file.stem}/**/*.parquet", hive_partitioning=False)
            assert (found.columns, found.types) == (expected.columns, expected.types), file.stem
            assert found.aggregate(digest).fetchall() == expected.aggregate(digest).fetchall(), file.stem
