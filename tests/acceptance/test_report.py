"""Reports of runs put together from real timing noise, and of a million samples."""

import csv
import json
import random
import sys
from collections import defaultdict

import duckdb
import pytest
from engine_fixtures import workload

LAYOUTS = [f"layout-{number}" for number in range(6)]
TRIALS = 200
# Each gives what the report calls a cell's latency, and nothing else of a report.
PEERS = {
    "duckdb": """
import duckdb, sys
duckdb.sql(f'''COPY (
    SELECT layout, query, geomean(seconds) AS seconds FROM (
        SELECT layout, query, round, median(seconds) AS seconds FROM '{sys.argv[1]}' WHERE NOT warmup GROUP BY ALL
    ) GROUP BY ALL
) TO '{sys.argv[2]}' (HEADER)''')
""",
    "polars": """
import polars as pl, sys
rounds = pl.scan_ndjson(sys.argv[1]).filter(~pl.col("warmup")).group_by("layout", "query", "round")
cells = rounds.agg(pl.col("seconds").median()).group_by("layout", "query").agg(pl.col("seconds").log().mean().exp())
cells.sink_csv(sys.argv[2])
""",
}


@pytest.fixture(scope="module")
def processes(shared):
    """Forty processes of one build, each a list of measured (query, seconds)."""
    found = defaultdict(list)
    with open(shared / "noise" / "same-build.csv") as file:
        for row in csv.DictReader(file):
            if row["run"] == "1":
                found[row["process"]].append((row["query"], float(row["seconds"])))
    return list(found.values())


def write_run(folder, processes, rounds, seed, speedup=1.0):
    """Every layout is the same build, but that the first is `speedup` times as fast."""
    configs = [{"layout": layout, "engine": "datafusion", "variant": "default"} for layout in LAYOUTS]
    record = {
        "version": 1,
        "layoutbench_version": "0",
        "started": "2026-01-01T00:00:00Z",
        "finished": "2026-01-01T00:00:00Z",
        "workload": {"name": "noise"},
        "machine": {"os": "", "cpu": "", "cores": 2},
        "layouts": {},
        "queries": [{"name": query, "template": query} for query, _ in processes[0]],
        "configs": [config | {"settings": {}, "plans": {}} for config in configs],
        "mismatches": [],
    }
    (folder / "run.json").write_text(json.dumps(record))
    drawn = iter(random.Random(seed).sample(processes, rounds * len(configs)))
    with open(folder / "samples.jsonl", "w") as file:
        for number in range(rounds):
            for config in configs:
                common = config | {"round": number, "warmup": False, "cache": "warm", "status": "ok"}
                for query, seconds in next(drawn):
                    seconds /= speedup if config is configs[0] else 1
                    file.write(json.dumps(common | {"query": query, "seconds": seconds}) + "\n")


@pytest.mark.parametrize("rounds", [3, 5])
def test_noise_makes_few_findings_and_a_real_lead_is_found(layoutbench, processes, tmp_path, rounds):
    def share(speedup, phrase):
        def says(seed):
            write_run(tmp_path, processes, rounds, seed, speedup)
            return phrase in " ".join(layoutbench("report", tmp_path).stdout.split())

        return sum(map(says, range(TRIALS))) / TRIALS

    false_findings = share(1.0, "faster than")
    found = share(1.5, "`layout-0` is the fastest")
    print(
        f"\n{rounds} rounds: a finding in {false_findings:.1%} of equal runs; a 1.5× lead over all found in {found:.1%}"
    )
    assert false_findings <= 0.05 and found >= 0.5


@pytest.fixture(scope="module")
def small_run(layoutbench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    layoutbench("run", workload(folder), "--out", "run", cwd=folder)
    return folder / "run"


def multiply(small_run, folder, layouts, queries):
    """A million samples like the last of a real run, in five rounds, with its plan for each cell."""
    record = json.loads((small_run / "run.json").read_text())
    [config], [query] = record["configs"], record["queries"]
    names, plan = [f"layout-{number}" for number in range(layouts)], config["plans"][query["name"]]
    record["workload"]["layouts"] = dict.fromkeys(names, record["workload"]["layouts"]["flat"])
    record["layouts"] = dict.fromkeys(names, record["layouts"]["flat"])
    record["queries"] = [query | {"name": f"q{number}", "template": f"q{number}"} for number in range(queries)]
    plans = lambda name: {query["name"]: f"{plan}\n{name}" for query in record["queries"]}
    record["configs"] = [config | {"layout": name, "plans": plans(name)} for name in names]
    (folder / "run.json").write_text(json.dumps(record))
    duckdb.sql(f"""COPY (
        SELECT sample.* REPLACE (
            'layout-' || (n // {queries} % {layouts}) AS layout, 'q' || (n % {queries}) AS query, n // 200000 AS round,
            seconds * exp(random()) AS seconds, cpu_seconds * exp(random()) AS cpu_seconds
        )
        FROM range(1000000) AS numbers(n),
            (SELECT * EXCLUDE (register_seconds) FROM '{small_run}/samples.jsonl' WHERE NOT warmup) AS sample
    ) TO '{folder}/samples.jsonl' (FORMAT json)""")


@pytest.mark.parametrize(("layouts", "queries"), [(5, 8), (50, 100)], ids=["40-cells", "5000-cells"])
def test_a_million_samples(binary, measure, small_run, tmp_path, layouts, queries):
    multiply(small_run, tmp_path, layouts, queries)
    samples, answer = tmp_path / "samples.jsonl", tmp_path / "peer.csv"
    commands = {"report": [binary, "report", tmp_path], "compare": [binary, "compare", tmp_path, tmp_path]}
    commands |= {name: [sys.executable, "-c", script, samples, answer] for name, script in PEERS.items()}
    took = {name: measure(*command) for name, command in commands.items()}
    ratio = min(took[name].seconds for name in PEERS) / took["report"].seconds
    pages = [(tmp_path / f"{name}.html").stat().st_size for name in ["report", "compare"]]
    print(f"\n{layouts * queries} cells, {samples.stat().st_size / 1e6:.0f} MB of samples: {ratio:.1f}× the best peer")
    print(*(f"  {name}: {it.seconds:.2f} s, {it.peak_bytes / 1e6:.0f} MB" for name, it in took.items()), sep="\n")
    print("  pages of {:.2f} and {:.2f} MB".format(*(size / 1e6 for size in pages)))
    samples.unlink()

    cells = json.loads((tmp_path / "summary.json").read_text())["cells"]
    expected = {(layout, query): seconds for layout, query, seconds in duckdb.read_csv(str(answer)).fetchall()}
    assert {(cell["layout"], cell["query"]): cell["seconds"] for cell in cells} == pytest.approx(expected)
    assert max(pages) < 8e6 and took["report"].peak_bytes < 400e6 and ratio > 0.5
