"""`generate` at scale 1 of TPC-DS and TPC-H against the same job in other tools. Prints the ratio to each peer."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROUNDS = 2


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int
    size: int


@pytest.fixture
def race(binary, shared, measure, tmp_path):
    """Gives the best round of layoutbench with `flags`, and of each peer."""
    pipelines = {"tpcds": shared / "peers" / "partition.py", "tpch": Path(__file__).with_name("tpch_by_month.py")}

    def run_once(name, dataset, flags, out):
        if name == "layoutbench":
            done = measure(binary, "generate", dataset, "--out", out, *flags)
        elif name == "tpcgen-cli":
            done = measure(name, dataset, "parquet", "-q", "-s", 1, "-o", out)
        else:
            done = measure(sys.executable, pipelines[dataset], name, 1, out, open_files=16384)
        # The script's own time leaves out the start of Python and its libraries.
        seconds = done.seconds if name in ("layoutbench", "tpcgen-cli") else float(done.stdout)
        return Result(seconds, done.peak_bytes, sum(file.stat().st_size for file in out.rglob("*") if file.is_file()))

    def run(flags, peers, dataset="tpcds"):
        # Nothing is deleted in between, because ext4 is slow to reuse the inodes of files that were just deleted.
        names = ["layoutbench", *peers]
        rounds = [
            {name: run_once(name, dataset, flags, tmp_path / f"{name}-{n}") for name in names} for n in range(ROUNDS)
        ]
        best = {name: min((each[name] for each in rounds), key=lambda result: result.seconds) for name in names}
        print("\ngenerate", dataset, *flags)
        for name, result in best.items():
            ratio = result.seconds / best["layoutbench"].seconds
            figures = f"{result.seconds:6.2f} s {result.peak_bytes / 1e6:6.0f} MB peak {result.size / 1e6:5.0f} MB"
            print(f"  {name:12} {figures} {ratio:5.2f}x")
        return best.pop("layoutbench"), best

    return run


def test_flat_parquet(race):
    ours, peers = race([], ["tpcgen-cli"])
    assert ours.seconds <= peers["tpcgen-cli"].seconds


def test_partitioned_parquet(race):
    ours, peers = race(["--partition-by", "date"], ["polars", "duckdb", "pyarrow"])
    assert ours.seconds * 2 <= min(peer.seconds for peer in peers.values())
    assert ours.size <= peers["duckdb"].size * 1.05


def test_partitioned_orc(race):
    ours, peers = race(["--partition-by", "date", "--format", "orc", "--codec", "zlib"], ["pyarrow-orc"])
    assert ours.seconds * 2.5 <= peers["pyarrow-orc"].seconds
    assert ours.size <= peers["pyarrow-orc"].size * 1.1


def test_flat_tpch(race):
    ours, peers = race([], ["tpcgen-cli"], "tpch")
    assert ours.seconds <= peers["tpcgen-cli"].seconds


def test_tpch_by_month(race):
    ours, peers = race(["--partition-by", "month"], ["polars", "duckdb", "pyarrow"], "tpch")
    assert ours.seconds * 3 <= min(peer.seconds for peer in peers.values())
    assert ours.size <= peers["duckdb"].size * 1.05
