"""TPC-H at scale 1: its rows, and the published answers on five engines."""

import json

import pytest
from engine_fixtures import failures
from tpch_reference import assert_rows_of_tpcgen

LAYOUTS = {"flat": {}, "monthly": {"partition_by": "month"}}


def test_the_rows_are_those_of_tpcgen(layoutbench, tmp_path):
    layoutbench("generate", "tpch", "--out", tmp_path / "monthly", "--partition-by", "month")
    assert_rows_of_tpcgen([tmp_path / "monthly"], 1, tmp_path / "reference")


@pytest.mark.parametrize("engine", ["datafusion", "duckdb", "clickhouse", "spark", "trino"])
def test_the_22_queries_give_the_published_answers(installed, input_cache, request, run, tmp_path, engine):
    (input_cache / "tpch").mkdir(exist_ok=True)
    (tmp_path / "data").symlink_to(input_cache / "tpch")
    options = {}
    if engine == "trino":
        options = {"connection": request.getfixturevalue("trino")["plain"], "analyze": True}
    measured, _ = run(dataset="tpch", scale=1, queries="tpch", layouts=LAYOUTS, engines={engine: options})
    queries = json.loads((tmp_path / "run/run.json").read_text())["queries"]
    assert len(queries) == 22 and all(query["answer_checksum"] for query in queries)
    assert len(measured) == 2 * 22 and not failures(measured)
