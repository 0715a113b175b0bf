"""Real engines agree on the answers that each computes and spells in its own way."""

import json
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine_fixtures import slow

pytestmark = pytest.mark.usefixtures("installed")

LAYOUTS = {"flat": {}, "sorted": {"sort_by": "amount"}}
SALES = """
SELECT range AS id, range % 7 AS shop, range * 31 % 401 AS customer,
    (range // 2 * 7919 % 999983) / 100 * (1 - range % 2 * 2) AS amount,
    [0.99, 4.99, 9.99][range % 3 + 1]::DOUBLE AS price, (range % 500 / 100)::DECIMAL(9, 2) AS fee
FROM range(20000)
"""
STANDARD = {
    "balance": "SELECT sum(amount), avg(amount), stddev_pop(amount), sum(fee) - sum(amount) FROM t",
    "batches": "SELECT floor(id / 1000.0), sum(amount) FROM t GROUP BY floor(id / 1000.0) ORDER BY 2 DESC LIMIT 5",
    "top": "SELECT customer, sum(price) AS total FROM t GROUP BY customer ORDER BY total DESC, customer LIMIT 50",
    "rounded": "SELECT customer, round(avg(price * 0.5), 2), avg(fee) FROM t GROUP BY customer",
    "ids": "SELECT shop, array_agg(id) AS ids FROM t WHERE id < 100 GROUP BY shop",
    "first": "SELECT shop, id FROM (SELECT shop, id, row_number() OVER (PARTITION BY shop ORDER BY price) AS n FROM t) r"
    " WHERE n = 1",
    "latest": "SELECT shop, id FROM (SELECT shop, id, row_number() OVER (PARTITION BY shop ORDER BY id) AS n FROM t) r"
    " WHERE n = 1",
    "hidden": "SELECT id FROM t ORDER BY shop LIMIT 5",
}


@pytest.fixture
def unchecked(layoutbench, tmp_path):
    """Runs queries on the folder `own`, and gives what went unchecked in each."""

    def run(queries, status=0, **keys):
        for name, sql in queries.items():
            path = tmp_path / f"queries/{name}.sql"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(sql)
        (tmp_path / "w.yaml").write_text(json.dumps({"dataset": "./own", "queries": "./queries", "runs": 1, **keys}))
        folders = ["--data", tmp_path / "data", "--out", tmp_path / "run"]
        layoutbench("run", tmp_path / "w.yaml", *folders, status=status)
        cells = json.loads((tmp_path / "run/summary.json").read_text())["cells"]
        assert status or {cell["outcome"] for cell in cells} == {"completed"}
        return {cell["query"]: [entry["part"] for entry in cell["unchecked"]] for cell in cells}

    (tmp_path / "own").mkdir()
    return run


@pytest.mark.parametrize("engine", ["duckdb", "clickhouse", slow("spark"), slow("trino")])
def test_an_engine_agrees_on_sums_ties_and_lists(unchecked, request, engine, tmp_path):
    duckdb.sql(f"COPY ({SALES}) TO '{tmp_path}/own/t.parquet'")
    options = {"connection": request.getfixturevalue("trino")["plain"]} if engine == "trino" else {}
    parts = unchecked(STANDARD, engines={engine: options, "datafusion": {}}, layouts=LAYOUTS)
    assert parts == {name: [] for name in STANDARD} | {"ids": [{"item_order": "ids"}], "first": [{"column": "id"}]}


def test_a_wrong_choice_fails_where_no_rows_tie(unchecked, tmp_path):
    duckdb.sql(f"COPY ({SALES}) TO '{tmp_path}/own/t.parquet'")
    queries = {"latest": STANDARD["latest"], "duckdb/latest": STANDARD["latest"].replace("BY id", "BY id DESC")}
    unchecked(queries, status=1, engines=["datafusion", "duckdb"])
    assert "0 | 19999" in json.loads((tmp_path / "run/run.json").read_text())["mismatches"][0]["diff"]


def test_uuids_json_and_bare_text_keep_their_types_and_agree(unchecked, tmp_path):
    keys = pa.array([uuid.uuid5(uuid.NAMESPACE_OID, str(number)).bytes for number in range(3)], pa.uuid())
    columns = {
        "key": keys,
        "keys": pa.ListArray.from_arrays([0, 1, 1, 3], keys),
        "body": pa.array(['{"a": 1}', "[]", None], pa.json_()),
        "bare": pa.array([b"C\xc3\x94TE", b"1234", b""]),
    }
    pq.write_table(pa.table(columns), tmp_path / "own/t.parquet", store_schema=False)
    assert unchecked({"all": "SELECT * FROM t"}, engines=["datafusion", "duckdb"]) == {"all": []}
    [generated] = (tmp_path / "data").rglob("*.parquet")
    types = [column[1] for column in duckdb.sql(f"DESCRIBE FROM '{generated}'").fetchall()]
    assert types == ["UUID", "UUID[]", "JSON", "BLOB"]
