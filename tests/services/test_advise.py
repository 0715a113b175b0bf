"""`advise` on another engine, through a simulated store, and on a part of a table."""

import json

import pytest
from engine_fixtures import samples
from visits import write_log, write_visits

TOYS = "SELECT sum(amount) FROM events WHERE category = 'toys'"


@pytest.mark.parametrize("flags", [["--engine", "duckdb"], ["--storage", "s3-express"]], ids=lambda flags: flags[1])
def test_small_files_are_merged(layoutbench, installed, tmp_path, flags):
    layoutbench("generate", "events", "--scale", "0.001", "--files-per-partition", "600", "--out", tmp_path / "mine")
    # Engines then see the table through a link to each file.
    (tmp_path / "mine/events/README").write_text("Not data")
    (tmp_path / "toys.sql").write_text(TOYS)
    done = layoutbench("advise", "mine", "--queries", "toys.sql", "--out", "out", "--json", *flags, cwd=tmp_path)

    advice = json.loads(done.stdout)
    assert (advice["verdict"], advice["tables"][0]["chosen"]["files"]) == ("rewrite", 1)
    assert {sample.get("requests") is not None for sample in samples(tmp_path / "out")} == {"--storage" in flags}


@pytest.mark.slow
def test_a_table_too_large_for_the_disk_budget_is_raced_in_part(layoutbench, tmp_path):
    write_visits(tmp_path / "mine/visits", 6_000_000, by_day=True)
    write_log(tmp_path / "log.csv", 200)
    flags = ["--objective", "bytes", "--disk-budget", "300MB", "--budget", "90s", "--out", "out", "--json"]
    advice = json.loads(layoutbench("advise", "mine", "--queries", "log.csv", *flags, cwd=tmp_path).stdout)

    table = advice["tables"][0]
    assert table["part"]["rows"] < table["baseline"]["rows"] / 2
    assert table["part"]["rows"] / table["part"]["files"] == table["baseline"]["rows"] / table["baseline"]["files"]
    assert max(trial["median_bytes_error"] for trial in table["trials"]) < 0.3
    before, after = advice["projection"]["figures"]
    assert after["scanned_bytes"] < 0.7 * before["scanned_bytes"]
    assert "--budget" in (tmp_path / "out/advice.md").read_text()
