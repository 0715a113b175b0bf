"""A real Hive, with Tez on YARN and an LLAP daemon. HIVE_PORT names a server of scripts/server that already runs."""

import os

import pytest
from engine_fixtures import ROOT, failures, samples, server, workload

pytestmark = pytest.mark.usefixtures("installed")

LLAP = {"hive.execution.mode": "llap", "hive.llap.execution.mode": "only"}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    if running := os.environ.get("HIVE_PORT"):
        yield int(running)
    else:
        with server("hive", tmp_path_factory.mktemp("servers")) as (port, _):
            yield port


@pytest.fixture
def built_in(layoutbench, port, tmp_path):
    """Runs a built-in workload on Hive, once, with one query. Gives the samples by variant."""

    def run(name, query):
        text = (ROOT / f"workloads/{name}.yaml").read_text().split("queries:")[0]
        text = text.replace("analyze: true}", f"analyze: true, connection: {{port: {port}}}}}")
        text = text.replace("analyze: true\n", f"analyze: true\n    connection: {{port: {port}}}\n")
        (tmp_path / "w.yaml").write_text(f"{text}queries: {query}\nruns: 1\n")
        last_37_days = ["--scale", 0.02, "--growth", "history"]
        folders = ["--data", tmp_path / "data", "--out", tmp_path / "run"]
        print(layoutbench("run", tmp_path / "w.yaml", "--engines", "hive", *last_37_days, *folders).stdout)
        return {sample["variant"]: sample for sample in samples(tmp_path / "run")}

    return run


def test_it_conforms(layoutbench, port, tmp_path):
    path = workload(tmp_path, engines={"hive": {"connection": {"port": port}}})
    printed = layoutbench("engines", "check", "hive", "--workload", path, "--data", tmp_path).stdout
    print(printed)
    assert [line.split()[0] for line in printed.splitlines()] == ["ok"] * 13


def test_star_agrees_with_datafusion(run, port):
    engines = {"datafusion": {}, "hive": {"connection": {"port": port}, "analyze": True}}
    measured, _ = run(engines=engines, layouts={"orc": {"format": "orc"}}, queries="star", scale=0.1)
    assert len(measured) == 2 * 25 and not failures(measured)


def test_the_counters_of_hive_vs_impala_show_dynamic_pruning(built_in):
    measured = built_in("hive-vs-impala", "star/q04")
    off, on = measured["pruning-off"], measured["pruning-on"]
    # All days or Christmas week, and the two dimensions.
    assert (off["files_read"], on["files_read"]) == (37 + 2, 7 + 2)
    assert 0 < 2 * on["bytes_read"] < off["bytes_read"]


def test_each_variant_of_tuning_works(built_in):
    measured = built_in("tuning", "star/q08")
    assert len(measured) == 13 and not failures(measured.values())
    # The counters are those of Tez.
    assert measured["map-reduce"]["files_read"] is None and measured["map-reduce"]["bytes_read"] is None
    assert measured["llap"]["bytes_read"] < measured["tez-containers"]["bytes_read"]


def test_what_a_server_lacks_gets_no_time(run, port):
    variants = {
        "default": {},
        "no-daemons": {"settings": LLAP | {"hive.llap.daemon.service.hosts": ""}},
        "no-containers": {"settings": {"hive.execution.mode": "container", "tez.local.mode": True}},
    }
    engines = {
        "datafusion": {"variants": "default"},
        "hive": {"connection": {"port": port}, "variants": ["no-daemons", "no-containers"]},
    }
    measured, _ = run(engines=engines, variants=variants)
    refused = {sample["variant"]: sample["message"] for sample in measured if sample["status"] == "unsupported"}
    assert "no LLAP daemons" in refused["no-daemons"] and "no containers" in refused["no-containers"]
