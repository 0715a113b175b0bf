"""Tables that real writers add to over several jobs, while their columns drift. The writer's own reader is the judge."""

import csv
import datetime
import json
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import trino as trino_client
from engine_fixtures import samples, slow

FOREVER = datetime.datetime(9999, 12, 31, 23, 59, 59)


def with_spark(table, request):
    """The first job is set up as Spark 2 was. Later ones have wider numbers, another case, and more fields."""
    spark = request.getfixturevalue("spark")
    legacy = {"datetimeRebaseModeInWrite": "LEGACY", "int96RebaseModeInWrite": "LEGACY", "outputTimestampType": "INT96"}
    modern = dict.fromkeys(legacy, "CORRECTED") | {"outputTimestampType": "TIMESTAMP_MICROS"}
    old = "INT(id) id, DECIMAL(id) fee, DATE'0001-01-01' born, TIMESTAMP'9999-12-31 23:59:59' until, struct(1 a) s"
    new = "id, DECIMAL(id) + 0.25 Fee, DATE'1000-01-01' born, TIMESTAMP'2024-01-01' until, struct(2 a, 'x' b) s"
    for job, (settings, columns) in enumerate([(legacy, old), (legacy, old), (modern, f"{new}, array(id) tags")]):
        for key, value in settings.items():
            spark.conf.set(f"spark.sql.parquet.{key}", value)
        keys = "lpad(id % 2 + 1, 2, '0') month, IF(id % 4 < 2, true, NULL) paid"
        rows = spark.sql(f"SELECT {columns}, {keys} FROM range({job * 8}, {job * 8 + 8}, 1, 1)")
        rows.write.mode("append").partitionBy("month", "paid").parquet(str(table))
    for key in legacy:
        spark.conf.unset(f"spark.sql.parquet.{key}")
    schema = "id LONG, fee DECIMAL(13, 2), born DATE, until TIMESTAMP, s STRUCT<a: INT, b: STRING>, paid BOOLEAN"
    query = (
        "SELECT id, fee, born, extract(YEAR FROM until) y, s.a, s.b, month FROM t WHERE month = 1 OR paid ORDER BY id"
    )

    def read():
        spark.read.schema(f"{schema}, month INT").parquet(str(table)).createOrReplaceTempView("t")
        return spark.sql(query).collect()

    return query, read


def with_trino(table, request):
    server = request.getfixturevalue("trino")
    cursor = trino_client.dbapi.connect("127.0.0.1", server["plain"]["port"], user="writer", catalog="hive").cursor()

    def execute(statement):
        return cursor.execute(statement).fetchall()

    execute("CREATE SCHEMA shop")
    table.symlink_to(server["folder"] / "metastore/shop/t")
    execute(
        "CREATE TABLE shop.t (id INTEGER, code CHAR(6), born DATE, hour TIMESTAMP) "
        "WITH (format = 'ORC', partitioned_by = ARRAY['hour'])"
    )
    hour = "TIMESTAMP '2024-03-01 09:00:00' + n % 2 * INTERVAL '1' HOUR"
    for job, added in enumerate(["", "", "'web',", "'shop',"]):
        if job == 2:
            execute("ALTER TABLE shop.t ADD COLUMN channel VARCHAR")
        rows = f"UNNEST(sequence({job * 4}, {job * 4 + 3})) AS rows (n)"
        execute(
            f"INSERT INTO shop.t SELECT n, IF(n % 3 = 0, 'AB', 'ABCDEF'), DATE '1990-01-01', {added} {hour} FROM {rows}"
        )
    query = "SELECT id, born, channel FROM t WHERE code = 'AB' OR hour > TIMESTAMP '2024-03-01 09:30:00' ORDER BY id"
    return query, lambda: execute(query.replace("FROM t", "FROM shop.t"))


def with_duckdb(table, request):
    old, new = "n::INT id, 1::DECIMAL(5) fee, NULL note", "n id, 2.25 FEE, 'x' note, [n] tags"
    for job, columns in enumerate([old, old, new]):
        rows = f"SELECT {columns}, nullif(n % 3, 0) store FROM range({job * 6}, {job * 6 + 6}) numbers(n)"
        duckdb.sql(f"COPY ({rows}) TO '{table}' (FORMAT parquet, PARTITION_BY store, APPEND)")
    query = "SELECT id, fee, note, store FROM t WHERE store IS NULL OR store = 2 ORDER BY id"
    files = f"FROM read_parquet('{table}/*/*.parquet', union_by_name = true)"
    return query, lambda: duckdb.sql(query.replace("FROM t", files)).fetchall()


def with_polars(table, request):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2), None]
    for job in range(3):
        rows = pl.DataFrame({"id": range(job * 3, job * 3 + 3), "day": days}, schema_overrides={"id": pl.Int32})
        if job == 2:
            rows = rows.with_columns(pl.col("id").cast(pl.Int64), kind=pl.lit("new").cast(pl.Categorical))
        rows.write_parquet(table.with_name("job"), partition_by="day")
        for file in table.with_name("job").glob("*/*.parquet"):
            (table / file.parent.name).mkdir(parents=True, exist_ok=True)
            file.rename(table / file.parent.name / f"{job}-{file.name}")

    def read():
        files = [
            pl.read_parquet(file, hive_partitioning=True, hive_schema={"day": pl.Date}) for file in table.glob("*/*")
        ]
        return pl.concat(files, how="diagonal_relaxed").sort("id").select("id", "day", "kind").rows()

    return "SELECT id, day, kind FROM t ORDER BY id", read


def with_pandas(table, request):
    jobs = [([1, 2], [None, None]), ([3, 4], [None, None]), ([5, None], ["a", None]), ([7.5, None], ["b", "c"])]
    for job, (riders, notes) in enumerate(jobs):
        kinds = pd.Categorical([f"k{job}", f"k{job + 1}"])
        columns = {"id": [job * 2, job * 2 + 1], "riders": riders, "note": notes, "kind": kinds, "rate": [2.5, 10.0]}
        pd.DataFrame(columns).to_parquet(table, partition_cols=["rate"])

    def read():
        rows = pd.concat(pd.read_parquet(file, partitioning=None) for file in table.glob("rate=10*/*"))
        rows = rows.sort_values("id")[["id", "riders", "note", "kind"]].astype(object)
        return rows.where(rows.notna(), None).values.tolist()

    return "SELECT id, riders, note, kind FROM t WHERE rate > 3 ORDER BY id", read


def with_pyarrow(table, request):
    recent = datetime.datetime(2024, 3, 1, 12)
    for job, (until, unit) in enumerate([(FOREVER, "us"), (FOREVER, "us"), (recent, "ns"), (recent, "ms")]):
        columns = {
            "id": [job * 2, job * 2 + 1],
            "until": pa.array([until, recent], pa.timestamp(unit)),
            "size": pa.array([1, 2], pa.uint8()) if job < 2 else pa.array([-1, 2], pa.int16()),
            "city": ["São Paulo", "a/b"],
        }
        pq.write_to_dataset(pa.table(columns), table, partition_cols=["city"], use_deprecated_int96_timestamps=job < 2)

    def read():
        schema = pa.schema({"id": pa.int64(), "until": pa.timestamp("us"), "size": pa.int64(), "city": pa.string()})
        options = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
        rows = ds.dataset(table, schema, options, partitioning="hive").to_table().sort_by("id").to_pylist()
        return [(row["id"], row["until"] > recent, row["size"], row["city"]) for row in rows]

    return "SELECT id, until > TIMESTAMP '2024-03-01 12:00:00' later, size, city FROM t ORDER BY id", read


def plain(rows):
    """Values as JSON has them, with one type for all numbers."""

    def value(own):
        return float(own) if isinstance(own, Decimal) else str(own) if isinstance(own, datetime.date) else own

    return [[value(own) for own in row] for row in rows]


@pytest.mark.parametrize(
    "write", [with_spark, slow(with_trino), with_duckdb, slow(with_polars), slow(with_pandas), with_pyarrow]
)
def test_every_command_and_engine_reads_what_the_writer_does(layoutbench, installed, write, request, tmp_path):
    table = tmp_path / "lake/t"
    table.parent.mkdir()
    query, read = write(table, request)
    expected = plain(read())
    assert len(expected) > 3

    def rows(folder):
        return [list(row.values()) for row in json.loads(layoutbench("sql", folder, query, "--json").stdout)]

    assert rows(table) == expected
    for format in ["parquet", "orc"]:
        layoutbench("generate", table, "--out", tmp_path / format, "--format", format)
        assert rows(tmp_path / format) == expected

    (tmp_path / "queries/answers").mkdir(parents=True)
    (tmp_path / "queries/q.sql").write_text(query)
    with open(tmp_path / "queries/answers/q.csv", "w", newline="") as file:
        spelt = [[json.dumps(own) if isinstance(own, bool) else own for own in row] for row in expected]
        csv.writer(file).writerows([range(len(expected[0])), *spelt])
    engines = ["datafusion", "clickhouse", "spark"] + ([] if write is with_trino else ["duckdb"])
    workload = {"dataset": "lake/t", "queries": "queries", "engines": engines, "runs": 1}
    (tmp_path / "w.yaml").write_text(json.dumps(workload | {"layouts": {"present": {"existing": True}}}))
    layoutbench("run", "w.yaml", "--out", "run", cwd=tmp_path)
    assert {(sample["engine"], sample["status"]) for sample in samples(tmp_path / "run")} == {
        (e, "ok") for e in engines
    }

    def file_count():
        return sum(path.is_file() and path.name[0] not in "._" for path in table.glob("*=*/**/*"))

    before = file_count()
    layoutbench("consolidate", table)
    assert file_count() < before
    assert plain(read()) == rows(table) == expected


def test_duckdbs_intervals_are_read_whole_or_refused(layoutbench, sql, tmp_path):
    for name, interval in {"days": "2 days", "months": "14 months 2 days"}.items():
        duckdb.sql(f"COPY (SELECT INTERVAL '{interval}' AS term) TO '{tmp_path}/{name}.parquet'")
    assert sql(tmp_path / "days.parquet", "SELECT term FROM days") == [["2 days"]]
    refusal = layoutbench("sql", tmp_path / "months.parquet", "SELECT term FROM months", status=2).stderr
    assert "`term` has an INTERVAL with months" in refusal
