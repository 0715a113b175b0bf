"""The load generator against queueing theory, predictions against scale 10, and data that does not fit in memory."""

import math
import os
import statistics
import subprocess
import time
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest
from engine_fixtures import scripted, workload

ENGINES = ["datafusion", "duckdb"]


def percentile(step, percent):
    return next(found["seconds"] for found in step["percentiles"] if found["percent"] == percent)


def md1_p99(utilisation):
    """In service times, the service included, from Erlang's formula for the wait."""
    rho = Decimal(utilisation)

    def waits_at_most(t):
        terms = ((rho * (k - t)) ** k / math.factorial(k) * (rho * (t - k)).exp() for k in range(math.ceil(t)))
        return (1 - rho) * sum(terms)

    return 1 + float(next(t for t in (Decimal(n) / 100 for n in range(1, 5000)) if waits_at_most(t) >= 0.99))


def check(what, found, expected):
    print(f"{what}: {found:.4g}, theory {expected:.4g}, {found / expected - 1:+.1%}")
    assert found == pytest.approx(expected, rel=0.1)


def test_a_closed_loop_matches_theory(capacity):
    summary, _ = capacity(**scripted(2, 0.02), capacity={"load": {"users": [8], "rates": [], "duration": "4s"}})
    check("throughput", summary["load"][0]["throughput"], 2 / 0.02)
    check("p99", percentile(summary["load"][0], 99), 8 / 2 * 0.02)


def test_an_open_loop_matches_an_md1_queue(capacity):
    summary, _ = capacity(**scripted(1, 0.007), capacity={"load": {"users": [], "rates": [100], "duration": "25s"}})
    check("throughput", summary["load"][0]["throughput"], 100)
    check("p99", percentile(summary["load"][0], 99), md1_p99("0.7") * 0.007)


def test_a_stall_shows_in_the_percentiles(capacity):
    load = {"users": [], "rates": [200], "duration": "4s", "connections": 1}
    summary, _ = capacity(**scripted(1, 0.001, 200), capacity={"load": load})
    p50, p90, p99 = (percentile(summary["load"][0], percent) for percent in (50, 90, 99))
    print(f"p50 {p50:.4f} s, p90 {p90:.3f} s, p99 {p99:.3f} s")
    assert p50 < 0.05 and p90 > 0.5 and 0.9 < p99 < 1.1


def test_a_thousand_requests_a_second_take_under_a_tenth_of_a_core(binary, tmp_path):
    load = {"users": [], "rates": [1000], "duration": "6s"}
    path = workload(tmp_path, **scripted(8, 0.002), capacity={"load": load})
    with subprocess.Popen([binary, "capacity", path, "--out", "study"], cwd=tmp_path) as harness:

        def cpu_seconds():
            fields = Path(f"/proc/{harness.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        while not (tmp_path / "study/load/step-001.jsonl").exists() and harness.poll() is None:
            time.sleep(0.02)
        before = cpu_seconds()
        time.sleep(5)
        share = (cpu_seconds() - before) / 5
    requests = (tmp_path / "study/load/step-001.jsonl").read_text().count('"ok"')
    print(f"{requests} requests in 6 s on {share:.1%} of a core")
    assert harness.returncode == 0 and requests == 6000 and share < 0.1


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("attempt", [1, 2, 3])
def test_predictions_for_scale_10_hold(capacity, run, tmp_path, attempt):
    keys = {"engines": ENGINES, "queries": "star", "scale": 1, "runs": 3, "seed": attempt}

    def medians(scale, name):
        times = defaultdict(list)
        for sample in run(**keys | {"scale": scale})[0]:
            times[sample["engine"], sample["query"]].append(sample["seconds"])
        (tmp_path / "run").rename(tmp_path / name)
        return {cell: statistics.median(seconds) for cell, seconds in times.items()}

    scale = {"scales": [0.25, 0.5, 1, 2], "predict": 10, "threads": [], "files": []}
    summary, done = capacity(**keys, capacity={"scale": scale})
    print(done.stdout)
    # Scale 2 on both sides of scale 10 tells how the machine's speed has changed since the study.
    before, truth, after = medians(2, "before"), medians(10, "truth"), medians(2, "after")
    verdicts = []
    for latency in summary["scale"]["latency"]:
        queries = {(latency["engine"], query["query"]): query for query in latency["queries"]}
        drift = statistics.median(math.sqrt(before[c] * after[c]) / q["points"][-1][1] for c, q in queries.items())
        pairs = [(query["prediction"], truth[cell] / drift) for cell, query in queries.items()]
        # A query without a prediction counts against both figures.
        error = statistics.median(abs(guess["value"] / real - 1) if guess else math.inf for guess, real in pairs)
        covered = statistics.mean(bool(guess and guess["low"] <= real <= guess["high"]) for guess, real in pairs)
        print(f"{latency['engine']}: median error {error:.1%}, intervals cover {covered:.0%}, drift {drift - 1:+.0%}")
        verdicts.append(error <= 0.15 and covered >= 0.8)
    assert verdicts == [True, True]


@pytest.mark.usefixtures("installed")
def test_data_of_four_times_the_limit(capacity):
    queries = ["star/q01", "star/q12", "star/q14", "star/q19", "star/q21", "star/q25"]
    memory = {"limits": ["25%", "5%"], "runs": 1}
    summary, done = capacity(engines=ENGINES, queries=queries, scale=1, timeout="20s", capacity={"memory": memory})
    print(done.stdout)
    assert [sweep["engine"] for sweep in summary["memory"]] == ENGINES
    for sweep in summary["memory"]:
        trials = [trial for query in sweep["queries"] for trial in query["limited"]]
        print(sweep["engine"], sweep["kind"], [trial["ending"] for trial in trials])
        assert {trial["ending"] for trial in trials} <= {"finished", "out_of_memory", "killed"}
        assert sweep["cold"] and {trial["ending"] == "finished" for trial in trials} == {True, False}
        assert all(
            (trial["ending"] == "finished") == bool(trial["seconds"]) != bool(trial["message"]) for trial in trials
        )


def test_the_built_in_workload_takes_under_ten_minutes(measure, binary, tmp_path):
    done = measure(binary, "capacity", "capacity", "--data", tmp_path / "data", "--out", tmp_path / "study")
    print(f"{done.stdout}\n{done.seconds:.0f} s, {done.peak_bytes / 1e6:.0f} MB")
    assert done.seconds < 600
