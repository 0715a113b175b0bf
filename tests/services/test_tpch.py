"""A little TPC-H has the rows that tpcgen-cli makes, and its queries agree across engines and layouts."""

from engine_fixtures import failures
from tpch_reference import assert_rows_of_tpcgen

SCALE = 0.01


def test_duckdb_finds_the_rows_of_tpcgen(layoutbench, tmp_path):
    layoutbench("generate", "tpch", "--scale", SCALE, "--out", tmp_path / "monthly", "--partition-by", "month")
    assert_rows_of_tpcgen([tmp_path / "monthly"], SCALE, tmp_path / "reference")


def test_the_22_queries_agree_on_duckdb_and_datafusion(installed, run):
    layouts = {"sorted": {"sort_by": "date"}, "orc": {"format": "orc", "partition_by": "year"}}
    engines = {"datafusion": {"layouts": "orc"}, "duckdb": {"layouts": "sorted"}}
    measured, _ = run(dataset="tpch", scale=SCALE, queries="tpch", layouts=layouts, engines=engines)
    assert len(measured) == 2 * 22 and not failures(measured)
