"""Each command's time and memory on a tiny input, and those of the jobs that no other check times."""

import shutil
import statistics
import sys

import duckdb


def show(name, runs):
    seconds, peak_bytes = statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs)
    print(f"{name}: {seconds:.3f} s, {peak_bytes / 2**20:.0f} MiB")
    return seconds


def test_a_tiny_input_takes_no_time_that_a_user_would_notice(binary, measure, tmp_path, monkeypatch):
    """3,000 rows in 96 files, and one query."""
    workload = "{dataset: events, scale: 0.0003, queries: ./queries, capacity: {scale: {}}}"
    commands = [
        "init new.yaml",
        "workloads",
        "engines",
        "completions bash",
        "generate events --scale 0.0003 --partition-by date --files-per-partition 3 --out lake",
        "inspect lake/events",
        "sql lake SELECT(count(*))FROM(events)",
        "meter lake --storage instant -- true",
        "advise lake --queries queries --out advice",
        "consolidate lake/events",
        "purge lake/events --older-than 90d --yes",
        "run w.yaml --out run",
        "report run",
        "capacity w.yaml --out capacity",
    ]
    runs = {command: [] for command in commands}
    for attempt in range(3):
        (folder := tmp_path / str(attempt)).mkdir()
        monkeypatch.chdir(folder)
        (folder / "queries").mkdir()
        (folder / "queries/total.sql").write_text("SELECT sum(amount) FROM events WHERE event_date = '2024-01-02'")
        (folder / "w.yaml").write_text(workload)
        for command in commands:
            # So small a gain may stay undecided.
            statuses = (0, 2) if command.startswith("advise") else (0,)
            runs[command].append(measure(binary, *command.split(), statuses=statuses))
        assert (folder / "advice/advice.html").exists()
    seconds = {command.split()[0]: show(command, runs[command]) for command in commands}
    measuring = ["advise", "capacity"]
    assert [name for name in seconds if seconds[name] > (5 if name in measuring else 0.5)] == []


def test_the_quickstart_takes_under_two_minutes(binary, measure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert show("run", [measure(binary, "run")]) < 120


def test_a_gate_at_scale_1_passes_a_build_against_itself(binary, measure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = measure(binary, "gate", "star", "--base", "datafusion", "--candidate", "datafusion")
    print(done.stdout.split("\n\n")[0])
    assert show("gate", [done]) < 300


# It keeps no offsets and checks nothing.
KCAT_AND_POLARS = """
import subprocess, sys, time
import polars as pl
broker, topic, lines, out = sys.argv[1:]
start = time.perf_counter()
with open(lines, "wb") as file:
    subprocess.run(["kcat", "-C", "-e", "-q", "-b", broker, "-t", topic], stdout=file, check=True)
rows = pl.scan_ndjson(lines).with_columns(pl.col("event_date").str.to_date())
rows.sink_parquet(pl.PartitionBy(out, key="event_date"), compression="snappy", mkdir=True)
print(time.perf_counter() - start)
"""


def test_ingest_is_twice_as_fast_as_kcat_with_polars(stream, binary, measure, tmp_path):
    rows = stream.replay("events", "--scale", 0.2)["records"]
    table, other = stream.table, tmp_path / "polars"
    ours, theirs = [], []
    for _ in range(3):
        for folder in [table, other]:
            shutil.rmtree(folder, ignore_errors=True)
        flags = ["--schema", "events", "--consumers", 2, "--flush", "60d", *stream.where()]
        ours.append(measure(binary, "ingest", table, *flags))
        arguments = [stream.broker.address, stream.topic, tmp_path / "lines.jsonl", other]
        theirs.append(float(measure(sys.executable, "-c", KCAT_AND_POLARS, *arguments).stdout))
    for folder in [table, other]:
        assert duckdb.sql(f"SELECT count(*) FROM '{folder}/*/*.parquet'").fetchall() == [(rows,)]
    ratio = statistics.median(theirs) / show(f"ingest of {rows:,} records", ours)
    print(f"kcat with Polars: {statistics.median(theirs):.2f} s, {ratio:.1f}x")
    assert ratio >= 2
