"""The plan for scale 5, from measurements up to scale 1, against a real load test at scale 5."""

import json
import math
import statistics

import pytest
from engine_fixtures import workload

SCALE, THINK, TARGET = 5, 2, 3
TOLERANCE = 0.25
# The real steps, as multiples of the planned users. The limit must lie between them to be found.
BRACKET = [0.7, 1, 1.4]
# The step that takes the place of the first if all of those meet the target.
FURTHER = 2
# Of each real step, which lasts as long as the planned throughput needs for them.
REQUESTS = 300
# The dataset's first day, such that the queries ask for its latest week, or for its oldest, which only scale 1 holds.
LATEST, OLDEST = "2023-12-09", "2024-01-01"


def shown(figure, unit=1):
    return "{:.4g} ({:.4g} to {:.4g})".format(*(figure[end] / unit for end in ["value", "low", "high"]))


def power_law(xs, ys):
    """The power of x that fits best, as a function. One step's noise then does not decide alone."""
    power, offset = statistics.linear_regression([*map(math.log, xs)], [*map(math.log, ys)])
    return lambda x: math.exp(offset + power * math.log(x))


def explain(plan, real_run):
    samples = [json.loads(line) for line in (real_run / "samples.jsonl").read_text().splitlines()]
    for query in plan["queries"]:
        own = [sample for sample in samples if sample["query"] == query["query"] and not sample["warmup"]]
        seconds, cpu = (statistics.median(sample[key] for sample in own) * 1e3 for key in ["seconds", "cpu_seconds"])
        print(
            f"  {query['query']}: alone {shown(query['seconds'], 1e-3)} ms, real {seconds:.4g};"
            f" CPU {shown(query['cpu_seconds'], 1e-3)} ms, real {cpu:.4g}{'; bounded' * query['is_bounded']}"
        )
    print(f"  saturated: {plan['saturated']}")
    for step in plan["rehearsals"]:
        print(
            f"  rehearsal at scale {step['scale']}: {step['load']}, {step['requests']} requests,"
            f" p95 {step['latency']:.3f} s, simulated {step['simulated_latency']:.3f} s,"
            f" correction {step['correction']:.2f}, {step['in_flight']:.0f} in flight,"
            f" {step['peak_memory_bytes'] / 1e6:.0f} MB"
        )
    print(f"  planned: {shown(plan['throughput'])} a second, {plan['in_flight']:.0f} in flight, limit {plan['limit']}")


def holds(what, planned, real, unit=1):
    error, is_inside = planned["value"] / real - 1, planned["low"] <= real <= planned["high"]
    place = "inside" if is_inside else "OUTSIDE"
    print(f"  {what}: planned {shown(planned, unit)}, real {real / unit:.4g}, {error:+.0%}, {place}")
    return abs(error) <= TOLERANCE and is_inside


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("engine", ["datafusion", "duckdb"])
@pytest.mark.parametrize(("growth", "start"), [("rows", OLDEST), ("history", LATEST), ("history", OLDEST)])
def test_the_plan_holds_at_five_times_the_data(layoutbench, input_cache, tmp_path, engine, growth, start):
    (tmp_path / "events.yaml").write_text(f"generator: events\nstart: {start}\n")

    def study(name, **keys):
        keys |= {"dataset": "./events.yaml", "queries": "events", "growth": growth, "engines": [engine]}
        path = workload(tmp_path, layouts={"daily": {"partition_by": "date"}}, **keys)
        layoutbench("capacity", path, "--data", input_cache / "plan", "--out", tmp_path / name)
        return json.loads((tmp_path / name / "summary.json").read_text())

    asked = {"scale": SCALE, "users": 200, "think": f"{THINK}s", "target": f"{TARGET}s"}
    scales = {"scales": [0.25, 0.5, 1], "threads": [], "files": []}
    [plan] = study("plan", scale=1, runs=5, capacity={"plan": asked, "scale": scales})["plan"]
    print(f"\n{engine}, growth by {growth} from {start}: machines {plan['machines']}, declined {plan['declined']}")
    assert plan["machines"]

    def load(name, shares):
        # No step misses this target, so none is prolonged for a verdict: the limit is read from the latencies.
        keys = {
            "users": sorted({max(1, round(plan["users"]["value"] * share)) for share in shares}),
            "rates": [],
            "think": f"{THINK}s",
            "target": "1h",
            "duration": f"{math.ceil(REQUESTS / plan['throughput']['value'])}s",
        }
        return study(name, scale=SCALE, runs=3, capacity={"load": keys})["load"]

    steps = load("real", BRACKET)
    if all(step["latency"] < TARGET for step in steps):
        steps = steps[1:] + load("further", [FURTHER])
    explain(plan, tmp_path / "real/load")
    users, latencies = [step["load"]["users"] for step in steps], [step["latency"] for step in steps]
    peaks = [step["peak_memory_bytes"] for step in steps]
    for step, peak in zip(steps, peaks, strict=True):
        print(
            f"  real: {step['load']}, {step['requests']} requests, p95 {step['latency']:.3f} s,"
            f" {step['throughput']:.3g} a second, {step['in_flight']:.1f} in flight on average, {peak / 1e6:.0f} MB"
        )
    served = power_law(latencies, users)(TARGET)
    verdicts = [
        holds("users", plan["users"], served),
        holds("peak MB", plan["peak_memory_bytes"], power_law(users, peaks)(served), 1e6),
    ]
    assert min(latencies) <= TARGET <= max(latencies), "the real limit is not between the steps"
    assert verdicts == [True, True]
