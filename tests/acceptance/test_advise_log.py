"""`advise` from a query log: its gain, its predictions, its stability, and a table too large to rewrite."""

import json
import os
import resource
import shlex
import shutil
import statistics
from collections import defaultdict
from pathlib import Path

import pytest
from engine_fixtures import samples
from flights import write_flights
from visits import statements, write_log, write_visits

FLIGHT_QUERIES = [
    "SELECT Month, avg(ArrDelay), avg(AirTime) FROM flights WHERE UniqueCarrier = 'AS' GROUP BY Month",
    "SELECT TailNum, sum(Distance) FROM flights WHERE UniqueCarrier = 'DL' AND Dest = 'ATL' GROUP BY TailNum",
    "SELECT Origin, avg(DepDelay) FROM flights WHERE Month = 3 GROUP BY Origin",
    "SELECT Dest, count(*), max(ArrDelay) FROM flights WHERE Origin = 'SFO' AND Month >= 10 GROUP BY Dest",
    "SELECT UniqueCarrier, count(*), avg(DepDelay) FROM flights GROUP BY UniqueCarrier",
]


@pytest.fixture(scope="module")
def visits(input_cache):
    def made(rows, by_day=False):
        folder = input_cache / f"visits-{rows}-{by_day}"
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            write_visits(draft / "visits", rows, by_day=by_day, days_a_file=30 if rows < 5e7 else 5)
            draft.rename(folder)
        return folder

    return made


@pytest.fixture
def advise(binary, measure, tmp_path):
    write_log(tmp_path / "log.csv")

    def run(tables, out, *flags, queries=tmp_path / "log.csv"):
        done = measure(binary, "advise", tables, "--queries", queries, "--out", tmp_path / out, "--json", *flags)
        advice = json.loads(done.stdout)
        print(f"\n{advice['verdict']} in {done.seconds:.0f} s and {done.peak_bytes / 2**20:.0f} MiB")
        print(*advice["commands"], sep="\n")
        return advice, done

    return run


@pytest.fixture
def compare(layoutbench, tmp_path):
    """The seconds and the bytes of statements that are not in the log, for each of some layouts."""

    def run(tables, layouts, count=120, runs=4):
        (tmp_path / "unseen.sql").write_text(";\n".join(statements(count, seed=2)))
        workload = {"dataset": str(tables), "queries": "./unseen.sql", "layouts": layouts, "runs": runs, "rounds": runs}
        (tmp_path / "w.yaml").write_text(json.dumps(workload))
        layoutbench("run", "w.yaml", "--out", "run", cwd=tmp_path)
        cells = defaultdict(list)
        for sample in samples(tmp_path / "run"):
            cells[sample["layout"], sample["query"]].append(sample)

        def total(layout, figure):
            return sum(statistics.mean(it[figure] for it in own) for (name, _), own in cells.items() if name == layout)

        return [{layout: total(layout, figure) for layout in layouts} for figure in ["seconds", "bytes_read"]]

    return run


def written(layoutbench, advice):
    for command in advice["commands"]:
        words = shlex.split(command)
        layoutbench(*words[1:])
    return Path(words[words.index("--out") + 1])


def bytes_errors(advice):
    errors = [trial["median_bytes_error"] for table in advice["tables"] for trial in table["trials"]]
    print("median errors of the predicted bytes:", *(f"{error:.1%}" for error in errors))
    return errors


def test_the_advice_beats_days_sorted_by_the_key_and_is_stable(layoutbench, advise, compare, visits):
    tables = visits(12_000_000)
    runs = [advise(tables, f"out{number}", "--budget", "2m") for number in range(5)]
    assert all(advice["verdict"] == "rewrite" and done.seconds < 120 for advice, done in runs)
    assert statistics.median(error for advice, _ in runs for error in bytes_errors(advice)) <= 0.15

    distinct = {json.dumps(advice["tables"][0]["chosen"]["layout"]): advice for advice, _ in runs}.values()
    advised = {f"advised-{n}": {"existing": str(written(layoutbench, it))} for n, it in enumerate(distinct)}
    by_day = {"partition_by": "day", "sort_by": "tenant", "codec": "none"}
    seconds, scanned = compare(tables, advised | {"by-day": by_day})
    sizes = [advice["tables"][0]["chosen"]["bytes"] for advice in distinct]
    for name, size in zip(advised, sizes, strict=True):
        speed, share = seconds["by-day"] / seconds[name], scanned[name] / scanned["by-day"]
        print(f"{name}: {speed:.2f} times as fast, {share:.1%} of the bytes, {size / 1e6:.0f} MB")
    assert all(seconds["by-day"] >= 1.25 * seconds[name] and scanned["by-day"] >= 4 * scanned[name] for name in advised)
    assert max(map(seconds.get, advised)) <= 1.05 * min(map(seconds.get, advised))
    assert max(sizes) <= 1.2 * min(sizes)


def test_bytes_are_predicted_for_star(layoutbench, advise, tmp_path):
    layoutbench("generate", "tpcds", "--out", tmp_path / "tables")
    advice, _ = advise(tmp_path / "tables", "out", queries="star")
    assert statistics.median(bytes_errors(advice)) <= 0.15


def test_bytes_are_predicted_for_flights(advise, tmp_path):
    write_flights(tmp_path / "flights.csv", 7_000_000)
    (tmp_path / "flights.sql").write_text(";\n".join(FLIGHT_QUERIES))
    advice, _ = advise(tmp_path / "flights.csv", "out", queries=tmp_path / "flights.sql")
    assert statistics.median(bytes_errors(advice)) <= 0.15


@pytest.mark.parametrize("by_day", [False, True], ids=["flat", "by-day"])
def test_a_large_table_is_advised_from_a_part(layoutbench, advise, compare, visits, by_day):
    tables = visits(200_000_000, by_day)
    evict(tables)
    before = disk_traffic()
    advice, done = advise(tables, "out")
    read, wrote = (now - then for now, then in zip(disk_traffic(), before, strict=True))
    assert (advice["verdict"], done.seconds < 600, done.peak_bytes < 2**31) == ("rewrite", True, True)
    size = advice["tables"][0]["baseline"]["bytes"]
    print(f"it read {read / size:.1%} of the table's bytes, and wrote {wrote / size:.1%}")

    layouts = {"present": {"existing": True}, "advised": {"existing": str(written(layoutbench, advice))}}
    seconds, scanned = compare(tables, layouts, count=60, runs=2)
    shutil.rmtree(layouts["advised"]["existing"])
    gain, projected = seconds["present"] / seconds["advised"], advice["projection"]["workload"]["speedup"]
    print(
        f"{gain:.1f} times as fast, projected {projected}; {scanned['advised'] / scanned['present']:.1%} of the bytes"
    )
    assert projected["low"] <= gain <= projected["high"]
    assert max(read, wrote) < size / 10


def disk_traffic():
    """The bytes that all ended child processes, and theirs, have read from the disk and written to it."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_inblock * 512, usage.ru_oublock * 512


def evict(folder):
    os.sync()
    for path in folder.rglob("*.parquet"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
