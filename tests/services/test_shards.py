"""Shards on a real Spark cluster, and on real stores."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from engine_fixtures import ROOT, server

TABLES = ["store_sales", "item"]
GENERATE = ["generate", "tpcds", "--scale", "0.05", "--tables", ",".join(TABLES), "--partition-by", "year"]


def fingerprints(data):
    return [json.loads((data / table / "_layoutbench.json").read_text())["fingerprint"] for table in TABLES]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_fingerprint_of_one_machine(layoutbench, binary, sql, tmp_path):
    layoutbench(*GENERATE, "--out", tmp_path / "one")
    # The first attempt at shard 3 gets halfway through a file, says where it runs, and hangs.
    program, stopped = tmp_path / "program", tmp_path / "stopped"
    program.write_text(f"""#!/bin/sh
case "$*" in *3/4) mkdir '{stopped}' || exec '{binary}' "$@";; *) exec '{binary}' "$@";; esac
(ulimit -c 0; ulimit -f 64; exec '{binary}' "$@")
pwd >'{stopped}/new'; mv '{stopped}/new' '{stopped}/folder'; exec sleep 3600
""")
    program.chmod(0o755)
    with server("spark", tmp_path / "servers") as (port, _):
        command = ["spark-submit", "--master", f"spark://127.0.0.1:{port}", "--conf", "spark.ui.enabled=false"]
        command += ["--conf", "spark.log.level=WARN"]
        command += ["--files", program, ROOT / "examples/spark/run_shards.py", "--shards", "4", "--program", "program"]
        command += ["--", *GENERATE, "--out", tmp_path / "cluster"]
        env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as job:
            while not (stopped / "folder").exists():
                assert job.poll() is None
                time.sleep(0.1)
            assert list((tmp_path / "cluster").glob(".layoutbench-work/shard-3-of-4/.layoutbench-partial/*/*/*"))
            assert not (tmp_path / "cluster/store_sales").exists()
            [worker] = [part for part in Path((stopped / "folder").read_text()).parts if part.startswith("worker-")]
            _, *workers = (tmp_path / "servers/spark/pids").read_text().split()
            os.killpg(int(workers[int(worker[-1]) - 1]), signal.SIGKILL)
            output, _ = job.communicate()
    print(output)
    assert job.returncode == 0 and fingerprints(tmp_path / "one")[0] in output
    assert fingerprints(tmp_path / "cluster") == fingerprints(tmp_path / "one")
    query = "SELECT count(*), sum(ss_net_paid) FROM store_sales"
    assert sql(tmp_path / "cluster", query) == sql(tmp_path / "one", query)


@pytest.mark.parametrize("name", ["minio", "azurite", "hdfs"])
def test_shards_on_a_store(layoutbench, request, name):
    store = request.getfixturevalue(name)

    def shards(*command, numbers=(1, 2, 3)):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda number: layoutbench(*command, "--shard", f"{number}/3", env=store.env), numbers))

    def content(table):
        return store.rows(table, "ss_ticket_number", "ss_item_sk"), len(store.data_files(table))

    layoutbench(*GENERATE, "--out", f"{store.url}/one", env=store.env)
    rows, partitions = content("one/store_sales")
    shards(*GENERATE, "--out", f"{store.url}/parts", numbers=(1, 3))
    assert not store.files("parts/store_sales")
    shards(*GENERATE, "--out", f"{store.url}/parts")
    assert (
        "written" not in layoutbench(*GENERATE, "--out", f"{store.url}/parts", "--shard", "2/3", env=store.env).stdout
    )
    found, files = content("parts/store_sales")
    assert found == rows and files > partitions

    for _ in range(2):
        shards("consolidate", f"{store.url}/parts/store_sales", "--out", f"{store.url}/copy")
    shards("consolidate", f"{store.url}/parts/store_sales", "--no-readers")
    assert content("copy") == content("parts/store_sales") == (rows, partitions)
    assert not [name for folder in ["parts", "copy"] for name in store.files(folder) if ".layoutbench-work" in name]
