"""The table commands on the inputs of odd_shapes.py. Prints the time, the peak memory and the ratio to the best peer.

A peer is stopped once it has lost to another, or has taken `ENOUGH` times as long as layoutbench. No peer reads its
output back, flushes it or swaps it in, as `consolidate` in place does. `-k wide` runs one shape.
"""

import json
import math
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path

import duckdb
import pyarrow.dataset as ds
import pytest
from acceptance import odd_shapes

ENOUGH = 2.5
PEERS = ["polars", "duckdb", "pyarrow"]
SHAPES = ["tiny", "wide", "long", "nested", "skewed"]
LAYOUT_FLAGS = {"flat": None, "partitioned": "--partition-by", "sorted": "--sort-by"}
MOST_MEMORY = 1.5e9


def digest(rows):
    """The number of rows and a hash of them in any order, from a folder of Parquet files or from an Arrow dataset."""
    db = duckdb.connect()
    db.sql("set enable_progress_bar = false")
    rows = db.sql(f"from '{rows}/**/*.parquet'") if isinstance(rows, Path) else db.from_arrow(rows)
    assert {"day", "shop"} <= set(rows.columns)
    # Folder names have no types, so each reader guesses those of the keys.
    columns = [f"{name}::varchar" if name in ("day", "shop") else name for name in sorted(rows.columns)]
    return rows.aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchall()[0]


original_digest = cache(digest)


@pytest.fixture
def table(input_cache, shape):
    table = odd_shapes.table(input_cache, shape)
    original_digest(table)
    return table


@pytest.fixture
def linked(table, tmp_path):
    """Gives a copy of the table that may be changed."""

    def link(name):
        can_link = table.stat().st_dev == tmp_path.stat().st_dev
        subprocess.run(["cp", "-al" if can_link else "-a", table, tmp_path / name], check=True)
        return tmp_path / name

    return link


@pytest.fixture
def race(twice, tmp_path):
    """Gives the name and the seconds of the best peer. The seconds are infinite if all were stopped."""

    def run(ours, tools, job, source, key="-"):
        best, seconds = "every peer", math.inf
        for tool in tools:
            limit = min(seconds, max(ENOUGH * ours.seconds, 0.5))
            script = Path(__file__).with_name("odd_peers.py")
            open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            out = tmp_path / tool
            done = twice(out, sys.executable, script, tool, job, source, out, key, limit, open_files=open_files)
            best, seconds = min((best, seconds), (tool, float(done.stdout.split()[0])), key=lambda peer: peer[1])
        return best, seconds

    return run


def judge(shape, job, ours, peer, least_ratio):
    name, seconds = peer
    ratio = seconds / ours.seconds
    verdict = f"over {ENOUGH}x" if math.isinf(ratio) else f"{ratio:5.2f}x"
    print(f"\n{shape:8} {job:28} {ours.seconds:6.3f} s {ours.peak_bytes / 1e6:5.0f} MB  {verdict} {name}", end=" ")
    assert ours.peak_bytes < MOST_MEMORY
    # Starting a process is all that a tiny input measures, and the peers' times leave that out.
    assert ours.seconds < 0.25 if shape == "tiny" else ratio >= least_ratio


@pytest.mark.parametrize("layout", LAYOUT_FLAGS)
@pytest.mark.parametrize("format", ["parquet", "orc"])
@pytest.mark.parametrize("shape", SHAPES)
def test_generate(binary, twice, race, input_cache, table, tmp_path, shape, format, layout):
    source, key = table, "score" if layout == "sorted" else "shop"
    if shape == "skewed" and (format, layout) != ("parquet", "flat"):
        # One case reads the 50,000 partitions, and the partitioned ones write them.
        source, key = odd_shapes.in_one_file(input_cache, shape), key.replace("shop", "day")
    flags = [LAYOUT_FLAGS[layout], key] if LAYOUT_FLAGS[layout] else []
    ours = twice(tmp_path / "out", binary, "generate", source, "--out", tmp_path / "out", "--format", format, *flags)

    out = tmp_path / "out/t"
    rows = ds.dataset(out, format=format, partitioning="hive") if format == "orc" or layout == "sorted" else out
    assert digest(rows) == original_digest(table)
    if layout == "sorted":
        scores = rows.to_table(columns=[key])[key].to_numpy()
        assert (scores[:-1] <= scores[1:]).all()
    tools, job = (["pyarrow"], f"{layout}-orc") if format == "orc" else (PEERS, layout)
    judge(shape, f"generate {format} {layout}", ours, race(ours, tools, job, source, key), 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_inspect(binary, twice, race, table, tmp_path, shape):
    ours = twice(tmp_path / "out", binary, "inspect", table, "--json")
    assert json.loads(ours.stdout)["rows"] == original_digest(table)[0]
    judge(shape, "inspect", ours, race(ours, ["duckdb", "pyarrow"], "inspect", table), 1)


@pytest.mark.parametrize("place", ["--out", "in place"])
@pytest.mark.parametrize("shape", SHAPES)
def test_consolidate(binary, measure, twice, race, table, linked, tmp_path, shape, place):
    if place == "--out":
        ours = twice(tmp_path / "out", binary, "consolidate", table, "--out", tmp_path / "out")
    else:
        _, ours = (measure(binary, "consolidate", copy) for copy in [linked("first"), linked("out")])
    assert digest(tmp_path / "out") == original_digest(table)
    assert all(len(list(folder.iterdir())) <= 2 for folder in (tmp_path / "out").iterdir())
    judge(shape, f"consolidate {place}", ours, race(ours, PEERS, "merge", table), 1 if place == "--out" else 0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_purge(binary, measure, table, linked, shape):
    doomed = linked("doomed")
    ours = measure(binary, "purge", doomed, "--older-than", "1d", "--yes")
    assert not list(doomed.iterdir())
    assert ours.stdout.count("ALTER TABLE") == len(list(table.iterdir()))
    # Deleting a few files takes less than starting either program.
    judge(shape, "purge", ours, ("rm -r", measure("rm", "-r", linked("peer")).seconds), 0.4 if shape == "skewed" else 0)


@pytest.mark.parametrize(
    "command", ["generate", "generate --format orc --codec snappy --sort-by score", "consolidate --sort-by score"]
)
@pytest.mark.parametrize("shape", ["overlong"])
def test_strings_past_32_bit_offsets(binary, measure, table, tmp_path, shape, command):
    name, *flags = command.split()
    ours = measure(binary, name, table, "--out", tmp_path / "out", *flags)
    print(f"\n{shape} {command}: {ours.seconds:.2f} s {ours.peak_bytes / 1e6:.0f} MB", end=" ")
    rows = tmp_path / "out"
    assert digest(ds.dataset(rows / "t", format="orc") if "orc" in flags else rows) == original_digest(table)
    assert ours.peak_bytes < MOST_MEMORY
