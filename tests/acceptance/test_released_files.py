"""Release 0.1 is built and run, and this release goes on from whatever it stored or left half done."""

import json
import random
import subprocess
import time
from collections import Counter

import pytest
from engine_fixtures import ROOT
from kafka_fixtures import assert_each_once, numbered_lines
from numbered_parts import assert_finished, linked_copy, state_after_kill, write_table
from packages import RELEASE
from store_faults import DELETING, MOVING, STAGING, Proxy

WORKLOAD = """
dataset: events
scale: 0.002
layouts: {daily: {partition_by: date}, orc: {format: orc}}
queries: [events/q01, events/q05]
runs: 4
capacity:
  load: {users: [1, 2], duration: 1s}
  memory: {limits: [100%, 50%]}
  scale: {scales: [0.0005, 0.001, 0.002, 0.004], predict: 0.04}
"""


@pytest.fixture(scope="module")
def old_binary(input_cache):
    root = input_cache / f"layoutbench-{RELEASE}"
    if not root.exists():
        source = ["--git", ROOT.resolve().as_uri(), "--rev", RELEASE, "layoutbench", "--features", "kafka"]
        subprocess.run(["cargo", "install", "--locked", "--debug", *source, "--root", root], check=True)
    return root / "bin/layoutbench"


@pytest.fixture
def old(old_binary, tmp_path):
    return lambda *args: subprocess.check_output([old_binary, *map(str, args)], cwd=tmp_path, text=True)


@pytest.fixture
def new(layoutbench, tmp_path):
    return lambda *args: layoutbench(*args, cwd=tmp_path).stdout


def assert_kept(then, now, place=""):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place}/{key}"
            assert_kept(value, now[key], f"{place}/{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_kept(*pair, f"{place}/{index}")
    else:
        assert now == pytest.approx(then), place


def test_a_run_is_reported_and_a_layout_is_read(old, new, tmp_path):
    (tmp_path / "w.yaml").write_text(WORKLOAD)
    then = json.loads(old("run", "w.yaml", "--out", "run", "--json"))
    assert_kept(then["cells"], json.loads(new("report", "run", "--json"))["cells"])

    flags = ["events", "--scale", 0.002, "--partition-by", "date", "--out", "tables"]
    old("generate", *flags)
    manifest = tmp_path / "tables/events/_layoutbench.json"
    fingerprint = json.loads(manifest.read_text())["fingerprint"]
    count = ["sql", "tables", "SELECT count(*), sum(amount) FROM events", "--csv"]
    assert new(*count).splitlines()[1] == old(*count).splitlines()[1]
    new("generate", *flags)
    assert json.loads(manifest.read_text())["fingerprint"] == fingerprint


def test_a_capacity_study_keeps_its_measurements(old, new, tmp_path):
    """Predictions, and the verdicts on load steps, are derived anew by today's rules."""
    (tmp_path / "w.yaml").write_text(WORKLOAD)
    then = json.loads(old("capacity", "w.yaml", "--out", "study", "--json"))
    now = json.loads(new("report", "study", "--json"))

    def measured(summary):
        scale = summary["scale"]
        points = [query["points"] for config in scale["latency"] for query in config["queries"]]
        sizes = [layout[figure]["measured"] for layout in scale["storage"] for figure in ["bytes", "files"]]
        steps = [{key: step[key] for key in step.keys() - {"meets_target", "confirms"}} for step in summary["load"]]
        return {"load": steps, "memory": summary["memory"], "points": points, "sizes": sizes}

    assert all(measured(then).values())
    assert_kept(measured(then), measured(now))


@pytest.mark.parametrize("method", ["swap", "move"])
def test_a_journal_on_disk_is_recovered(old_binary, new, tmp_path, method):
    source, table = tmp_path / "source", tmp_path / "lake" / "t"
    ids = write_table(source, partitions=4, files=60)
    for partition in source.iterdir() if method == "move" else []:
        (partition / "rules-out-a-swap").mkdir()
    command = ["consolidate", table, *(["--no-readers"] if method == "move" else [])]
    journals, chance, states = table.with_name(".t.layoutbench-work"), random.Random(1), Counter()
    while states["journal.json"] < 5:
        assert states.total() < 200, states
        linked_copy(source, table)
        run = subprocess.Popen([old_binary, *command], stdout=subprocess.DEVNULL)
        while run.poll() is None and not list(journals.glob("*/journal.json")):
            time.sleep(0.0002)
        time.sleep(chance.uniform(0, 0.01))
        run.kill()
        run.wait()
        states[state_after_kill(table)] += 1
        new(*command)
        assert_finished(table, ids, files=4)


@pytest.mark.parametrize(
    "step", [STAGING | {"s3": r"^PUT \S+/staged/"}, MOVING, DELETING], ids=["stage", "move", "delete"]
)
def test_a_journal_on_a_store_is_recovered(old_binary, layoutbench, minio, request, step):
    name = request.node.callspec.id
    rows = minio.small_table(name)
    with Proxy(minio) as proxy:
        command = ["consolidate", f"{proxy.url}/{name}", "--no-readers"]
        proxy.kill([old_binary, *command], **step)
        layoutbench(*command, env=proxy.env)
        proxy.shutdown()
    assert minio.rows(name, "id") == rows and len(minio.files(name)) == 1


def test_an_ingest_goes_on_from_its_ledger(old, stream, tmp_path):
    sample = numbered_lines(tmp_path / "sample.csv", range(3))
    stream.replay(numbered_lines(tmp_path / "first.csv", range(99)))
    old("ingest", stream.table, "--schema", sample, *stream.where())
    assert stream.ledger()["rows"] == 99

    stream.replay(numbered_lines(tmp_path / "second.csv", range(99, 1000)))
    stream.finish(sample)
    assert_each_once(stream, range(1000))
