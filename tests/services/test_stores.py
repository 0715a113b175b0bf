"""What every command must do on every store: real MinIO, Azurite and HDFS, with kills and 503s midway, and a disk."""

import itertools
import json
import shutil
import signal
import time
from fnmatch import fnmatch

import pyarrow.parquet
import pytest
from engine_fixtures import recorded, samples, workload
from store_faults import DELETING, MOVING, READING, STAGING, Proxy
from store_fixtures import ACCESS_KEY, ACCOUNT_KEY, SECRET_KEY

WORK = ".layoutbench-work"
KEYS = [ACCESS_KEY, SECRET_KEY, ACCOUNT_KEY]
FOLDERS = {
    "a/b": "k=a%2Fb",
    "x=y": "k=x%3Dy",
    "50%": "k=50%25",
    "%2F": "k=%252F",
    "1:2": "k=1%3A2",
    "a b": "k=a b",
    "a+b": "k=a+b",
    "..": "k=..",
    "CÔTE D'IVOIRE & <co>": "k=CÔTE D%27IVOIRE & <co>",
    "": "k=__HIVE_DEFAULT_PARTITION__",
}


@pytest.fixture(params=["minio", "azurite", "hdfs"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(store, tmp_path):
    """An HTTP store refuses every 37th request, unless a test says otherwise. No run may leave local scratch behind."""
    scratch, count = tmp_path / "scratch", itertools.count(1)
    scratch.mkdir()
    with Proxy(store) as proxy:
        proxy.refuse = lambda request: next(count) % 37 == 0
        proxy.env["TMPDIR"] = str(scratch)
        yield proxy
        proxy.shutdown()
    assert not list(scratch.iterdir())


@pytest.fixture
def lb(layoutbench, proxy):
    """Runs a command through the proxy, and gives its output, which must hold no credential."""

    def run(*args, status=0, **variables):
        done = layoutbench(*args, status=status, env=proxy.env | variables)
        output = done.stdout + done.stderr
        assert not any(key in output for key in KEYS)
        return output

    return run


def only(*stores):
    return pytest.mark.parametrize("store", stores, indirect=True)


on_disk_too = only("disk", "minio", "azurite", "hdfs")


def is_tidy(store, folder):
    return not any(WORK in name for name in store.files(folder)) and not store.unfinished_uploads(folder)


@pytest.mark.slow
def test_a_thousand_files_are_generated_and_consolidated_through_kills(store, proxy, lb, binary, tmp_path):
    data, table = f"{proxy.url}/many", f"{proxy.url}/many/events"
    layout = ["generate", "events", "--scale", 0.001, "--files-per-partition", 1010, "--out"]
    lb(*layout, tmp_path / "disk")
    expected = sorted(("", id) for id in pyarrow.parquet.read_table(tmp_path / "disk/events")["event_id"].to_pylist())
    query = ["SELECT count(*), sum(amount) FROM events", "--csv"]
    answer = lb("sql", tmp_path / "disk", *query)

    proxy.kill([binary, *layout, data], **STAGING, skip=20)
    assert not store.data_files("many") and not [name for name in store.files("many") if ".parquet" in name]
    proxy.kill([binary, *layout, data], **MOVING, skip=100)
    assert "in the middle of a change" in lb("sql", data, *query, status=2)
    assert "reused" in lb(*layout, data)
    on_disk = {file.name: file.stat().st_size for file in (tmp_path / "disk/events").glob("*.parquet")}
    assert len(on_disk) == 1010 and on_disk.items() < store.files("many/events").items() and is_tidy(store, "many")

    assert "--no-readers" in lb("consolidate", table, status=2)
    merge = ["consolidate", table, "--no-readers", "--target-size", "64kB"]
    proxy.kill([binary, *merge], **READING, skip=50)
    assert store.data_files("many/events") == sorted(on_disk)
    proxy.kill([binary, *merge], **MOVING, skip=1)
    proxy.kill([binary, *merge], **DELETING, skip=1)
    assert "in the middle of a change" in lb("inspect", table, status=2)
    assert "recovered" in lb(*merge)
    assert store.rows("many/events", "event_id") == expected and lb("sql", data, *query) == answer
    assert len(store.data_files("many/events")) < 20 and is_tidy(store, "many")
    assert proxy.refused > 50 or not proxy.is_http


def test_a_rerun_leaves_no_orphaned_upload(store, proxy, lb, binary, tmp_path):
    (tmp_path / "big").mkdir()
    for part in range(2):
        values = pyarrow.table({"id": range(part * 600_000, (part + 1) * 600_000)})
        pyarrow.parquet.write_table(values, tmp_path / f"big/{part}.parquet", compression="none", use_dictionary=False)
    copy = ["consolidate", tmp_path / "big", "--out", f"{proxy.url}/upload/big"]
    proxy.kill([binary, *copy], s3=r"^POST .*uploadId=", az="comp=blocklist", hdfs=STAGING["hdfs"])
    # Azure shows no uncommitted blocks, and drops them by itself.
    assert store.unfinished_uploads("upload") or store.kind == "az"
    lb(*copy)
    [name] = store.files("upload/big")
    merged = pyarrow.parquet.read_table(pyarrow.BufferReader(store.read(f"upload/big/{name}")))
    assert merged["id"].to_pylist() == list(range(1_200_000)) and is_tidy(store, "upload")


@on_disk_too
def test_generated_keys_are_escaped_as_on_disk(store, proxy, lb, tmp_path):
    dataset = ["generate", "tpcds", "--scale", 0.01, "--tables", "item"]
    lb(*dataset, "--partition-by", "i_class", "--out", tmp_path / "disk")
    lb(*dataset, "--partition-by", "i_class", "--out", f"{proxy.url}/keys")
    on_disk = sorted(str(file.relative_to(tmp_path / "disk")) for file in (tmp_path / "disk").rglob("*.parquet"))
    assert store.data_files("keys") == on_disk and "item/i_class=curtains%2Fdrapes/part-00000.parquet" in on_disk
    query = "SELECT count(*) > 0 AS found FROM item WHERE i_class = 'curtains/drapes'"
    assert lb("sql", f"{proxy.url}/keys", query, "--csv") == "found\ntrue\n"

    lb(*dataset, "--format", "orc", "--out", f"{proxy.url}/keys")
    assert sorted(store.files("keys")) == ["item/_layoutbench.json", "item/part-00000.orc"]
    assert lb("sql", f"{proxy.url}/keys", query, "--csv") == "found\ntrue\n"
    store.write("keys/item/mine.txt", b"mine")
    assert "mine.txt" in lb(*dataset, "--out", f"{proxy.url}/keys", status=2)


def test_awkward_partitions_survive_every_command(store, proxy, lb, binary, tmp_path):
    partitions = [f"day={day}/{folder}" for day in ("2020-01-01", "2999-01-01") for folder in FOLDERS.values()]
    rows = store.small_table("odd/t", partitions, files=2)
    table, query = f"{proxy.url}/odd/t", ["SELECT k, sum(id) FROM t GROUP BY k ORDER BY 2", "--csv"]
    answer = lb("sql", f"{proxy.url}/odd", *query)
    assert [line.rpartition(",")[0] for line in answer.splitlines()[1:]] == list(FOLDERS)
    facts = json.loads(lb("inspect", table, "--json"))
    assert (facts["files"], facts["rows"], facts["files_after"]) == (40, 40, 20)

    lb("consolidate", table, "--out", tmp_path / "disk/t")
    assert lb("sql", tmp_path / "disk", *query) == answer
    for source, copy in [(table, "odd-copy"), (tmp_path / "disk/t", "odd-upload")]:
        command = ["consolidate", source, "--out", f"{proxy.url}/{copy}"]
        proxy.kill([binary, *command], **MOVING, skip=5)
        lb(*command)
        assert store.rows(copy, "id") == rows and len(store.files(copy)) == 20
    assert "is not empty" in lb(*command, status=2)
    assert "lies in the table" in lb("consolidate", table, "--out", f"{table}/copy", status=2)

    assert "Merged 2 of 2" in lb("consolidate", table, "--no-readers", "--partition", "k=a/b")
    assert store.rows("odd/t", "id") == rows and len(store.files("odd/t")) == 38
    purge = ["purge", table, "--older-than", "1y", "--yes"]
    proxy.kill([binary, *purge], s3=DELETING["s3"], az=DELETING["az"], hdfs=r"delete.*/k=.*\x10\x01$", skip=2)
    assert "DROP IF EXISTS PARTITION (`day`='2020-01-01'" in lb(*purge)
    assert store.rows("odd/t", "id") == [row for row in rows if "2999" in row[0]] and is_tidy(store, "odd")
    assert "0 partitions" in lb(*purge)


@on_disk_too
def test_a_table_is_copied_merged_and_purged(store, proxy, lb):
    rows = store.small_table("life/t", ["day=2020-01-01/k=a%2Fb", "day=2999-01-01/k=a%2Fb"])
    table = f"{proxy.url}/life/t"
    lb("consolidate", table, "--out", f"{proxy.url}/life/copy")
    assert "is not empty" in lb("consolidate", table, "--out", f"{proxy.url}/life/copy", status=2)
    for shard in ("1/2", "2/2"):
        lb("consolidate", table, "--out", f"{proxy.url}/life/parts", "--shard", shard)
    lb("consolidate", table, "--no-readers")
    for folder in ("life/copy", "life/parts", "life/t"):
        assert store.rows(folder, "id") == rows and len(store.data_files(folder)) == 2
    lb("purge", table, "--older-than", "1y", "--yes")
    assert store.rows("life/t", "id") == rows[3:] and len(store.files("life")) == 6


def test_run_writes_reuses_and_queries_its_layouts(store, proxy, lb, tmp_path):
    layouts = {"small": {"partition_by": "month", "files_per_partition": 6}, "merged": {"consolidates": "small"}}
    file = workload(tmp_path, dataset="events", scale=0.001, layouts=layouts, queries="events/q01", cache="cold")
    command = ["run", file, "--data", f"{proxy.url}/run/", "--out", tmp_path / "run"]
    lb(*command)
    measured = samples(tmp_path / "run")
    assert {(sample["layout"], sample["status"], sample["cache"]) for sample in measured} == {
        ("small", "ok", "warm"),
        ("merged", "ok", "warm"),
    }
    assert {sample["layout"]: sample["files_read"] for sample in measured} == {"small": 6, "merged": 1}
    assert not any(key in recorded(tmp_path / "run") for key in KEYS)
    files = store.files("run")
    shutil.rmtree(tmp_path / "run")
    lb(*command)
    assert store.files("run") == files and is_tidy(store, "run")


def test_what_a_writer_does_meanwhile_is_kept(store, proxy, binary):
    store.small_table("busy", ["k=1", "k=2", "k=3"])
    store.write("busy/k=3/_temporary/0/part-0.parquet", b"PAR1")
    command = [binary, "consolidate", f"{proxy.url}/busy", "--no-readers"]
    with proxy.stopped(command, **STAGING) as first:
        store.write_rows("busy/k=1/part-0.parquet", id=[7, 8])
        store.write_rows("busy/k=2/late.parquet", id=[9])
    output, _ = first.communicate()
    assert first.returncode == 0 and output.count("busy: ") == 2 and "Merged 1 of 3" in output, output
    assert [id for _, id in store.rows("busy", "id")] == [1, 2, 7, 8, 9, 100, 101, 102, 200, 201, 202]


def test_an_input_that_is_rewritten_after_its_merge_is_left_to_the_user(store, proxy, lb, binary):
    store.small_table("doubt", ["k=1", "k=2"])
    command = ["consolidate", f"{proxy.url}/doubt", "--no-readers"]
    proxy.kill([binary, *command], **DELETING)
    store.write_rows("doubt/k=1/part-0.parquet", id=[0, 7])
    assert "k=1/part-0.parquet was written again" in lb(*command, status=2)
    assert [id for _, id in store.rows("doubt", "id")] == [0, 0, 1, 2, 7, 100, 101, 102]
    store.delete("doubt/k=1/part-0.parquet")
    lb(*command)
    assert len(store.files("doubt")) == 2


def test_sigterm_lets_a_change_that_has_begun_finish(store, proxy, lb, binary):
    rows = store.small_table("term")
    command = ["consolidate", f"{proxy.url}/term", "--no-readers"]
    with proxy.stopped([binary, *command], **DELETING) as process:
        process.terminate()
        assert any("finishing the change" in line for line in process.stdout)
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert store.rows("term", "id") == rows and len(store.data_files("term")) == 1
    lb(*command)
    assert is_tidy(store, "term")


def test_no_pattern_finds_staged_rows_and_released_journals_recover(store, proxy, lb, binary):
    rows = store.small_table("hidden")
    command = ["consolidate", f"{proxy.url}/hidden", "--no-readers"]
    proxy.kill([binary, *command], **MOVING)
    [change] = json.loads(store.read(f"hidden/{WORK}/journal.json"))["changes"]
    [staged] = [name for name in store.files("hidden") if name.startswith(change["staged"])]
    for pattern in ["*.parquet", "*.parquet*", "*parquet", "part-*"]:
        assert len([name for name in store.files("hidden") if fnmatch(name.rpartition("/")[2], pattern)]) == 3

    # Release 0.1 staged a file under the name that it was to have.
    store.write(f"hidden/{change['staged']}/{change['outputs'][0]['name']}", store.read(f"hidden/{staged}"))
    store.delete(f"hidden/{staged}")
    assert "recovered" in lb(*command)
    assert store.rows("hidden", "id") == rows and list(store.files("hidden")) == [f"k=1/{change['outputs'][0]['name']}"]


@only("minio", "azurite")
def test_a_second_run_is_kept_out(store, proxy, lb, binary):
    rows = store.small_table("locked/t")
    with proxy.stopped([binary, "consolidate", f"{proxy.url}/locked/t", "--no-readers"], **STAGING) as first:
        assert "another run is working" in lb("consolidate", f"{proxy.url}/locked/t/k=1", "--no-readers", status=2)
        assert "overlapping" in lb("consolidate", f"{proxy.url}/locked", "--no-readers", status=2)
    output, _ = first.communicate()
    assert first.returncode == 0 and store.rows("locked/t", "id") == rows, output


@only("hdfs")
def test_the_lock_of_another_machine_expires(store, proxy, lb):
    store.small_table("expiry")
    lock = f"expiry/{WORK}/locks/elsewhere-1-0"
    store.write(lock, b'{"version": 1}')
    written = store.statuses("expiry")[lock.removeprefix("expiry/")]["modificationTime"]
    store.call("PUT", lock, "SETTIMES", modificationtime=written - 57_000)
    store.write(f"expiry/{WORK}/.journal.json.tmp.1", b"{")
    lb("consolidate", f"{proxy.url}/expiry", "--no-readers")
    [_, merged] = store.statuses("expiry").values()
    assert merged["modificationTime"] > written + 3000


@only("hdfs")
def test_owners_and_rights_are_kept(store, proxy, lb, tmp_path):
    store.small_table("rights", files=6)
    for part in range(4):
        store.call("PUT", f"rights/k=1/part-{part}.parquet", "SETOWNER", owner="ann", group="payroll")
        store.call("PUT", f"rights/k=1/part-{part}.parquet", "SETPERMISSION", permission="640")
    for part in range(2):
        store.call("PUT", f"rights/k=1/part-{part}.parquet", "MODIFYACLENTRIES", aclspec="group::---,user:bob:r--")
    store.call("PUT", "rights/k=1", "SETPERMISSION", permission="750")

    def rights(folder):
        return sorted(store.call("GET", f"{folder}/{name}", "GETACLSTATUS") for name in store.statuses(folder))

    before = sorted(set(rights("rights")))
    for part in (4, 5):
        store.call("PUT", f"rights/k=1/part-{part}.parquet", "SETREPLICATION", replication=7)
    lb("consolidate", f"{proxy.url}/rights", "--out", f"{proxy.url}/rights-copy")
    lb("consolidate", f"{proxy.url}/rights", "--no-readers")
    assert rights("rights") == rights("rights-copy") == before and len(before) == 4
    assert [status["replication"] for status in store.statuses("rights/k=1").values()].count(7) == 1
    lb("consolidate", f"{proxy.url}/rights", "--out", tmp_path / "disk")
    assert sorted(path.stat().st_mode & 0o777 for path in (tmp_path / "disk").rglob("*")) == [
        0o600,
        0o600,
        0o644,
        0o700,
    ]


@only("minio")
def test_a_store_that_keeps_refusing_is_no_damaged_file(store, proxy, lb):
    rows = store.small_table("refused")
    proxy.refuse = lambda request: request == "GET /lake/refused/k=1/part-1.parquet"
    for command in (["inspect"], ["consolidate", "--out", f"{proxy.url}/refused-copy"]):
        output = lb(*command, f"{proxy.url}/refused", status=2)
        assert "SlowDown" in output and "damaged" not in output
    assert store.rows("refused", "id") == rows and not store.files("refused-copy")
    output = lb("inspect", f"{proxy.url}/refused", status=2, AWS_SECRET_ACCESS_KEY=f"not-{SECRET_KEY}")
    assert "SignatureDoesNotMatch" in output


@only("minio")
def test_folder_markers_are_no_files_and_are_purged(store, proxy, lb):
    store.small_table("marked", ["day=2020-01-01", "day=2999-01-01"], files=1)
    for folder in ("day=2020-01-01", "day=2020-01-02", "day=2999-01-01"):
        store.fs.create_dir(f"lake/marked/{folder}")
    assert json.loads(lb("inspect", f"{proxy.url}/marked", "--json"))["notes"] == []
    assert "2 partitions" in lb("purge", f"{proxy.url}/marked", "--older-than", "1y", "--yes")
    assert "0 partitions" in lb("purge", f"{proxy.url}/marked", "--older-than", "1y")


@on_disk_too
def test_a_part_of_a_delta_table_and_a_broken_log_are_refused(store, proxy, lb):
    store.small_table("delta/t", files=2)
    store.write("delta/t/_delta_log/0.json", b"{}")
    assert "Delta Lake" in lb("consolidate", f"{proxy.url}/delta/t/k=1", "--no-readers", status=2)
    assert "Delta Lake" in lb("sql", f"{proxy.url}/delta", "SELECT * FROM t", status=2)


@only("azurite")
def test_a_sas_token_works_and_is_never_shown(store, proxy, lb):
    rows = store.small_table("sas")
    merge = ["consolidate", f"{proxy.url}/sas", "--no-readers"]
    reader, signature = store.token("rl")
    assert json.loads(lb("inspect", f"{proxy.url}/sas", "--json", **reader))["rows"] == 3
    output = lb(*merge, status=2, **reader)
    assert "deleting is refused" in output and "sig=" not in output and signature not in output
    assert len(store.files("sas")) == 3
    lb(*merge, **store.token("rcwdl")[0])
    assert store.rows("sas", "id") == rows and len(store.files("sas")) == 1


@only("azurite")
def test_a_sas_token_in_a_url_is_refused_and_not_shown(store, lb, tmp_path):
    url = "az://lake/t?sv=1&sig=hunter2"
    for command in [["sql", url, "SELECT 1"], ["generate", url, "--out", tmp_path], ["inspect", url]]:
        output = lb(*command, status=2)
        assert "AZURE_STORAGE_SAS_TOKEN" in output and "hunter2" not in output


@only("azurite")
def test_hadoops_folder_markers_are_not_files(store, proxy, lb):
    rows = store.small_table("marked", partitions=["day=2001-01-01", "day=2999-01-01"])
    for marker in ["marked", "marked/day=2001-01-01", "marked/day=2999-01-01"]:
        store.mark_folder(marker)
    inspection = json.loads(lb("inspect", f"{proxy.url}/marked", "--json"))
    assert (inspection["rows"], inspection["notes"]) == (len(rows), [])
    lb("purge", f"{proxy.url}/marked", "--older-than", "30d", "--yes")
    assert "2001" not in lb("inspect", f"{proxy.url}/marked", "--json")


@only("minio")
def test_a_table_that_appears_while_one_is_generated_is_left_alone(binary, store, proxy, lb):
    lb("generate", "events", "--scale", 0.001, "--out", f"{proxy.url}/restored")
    files = {name: store.read(f"restored/events/{name}") for name in store.files("restored/events")}
    generate = [binary, "generate", "events", "--scale", 0.002, "--out", f"{proxy.url}/raced"]
    with proxy.stopped(generate, **STAGING) as process:
        for name, content in files.items():
            store.write(f"raced/events/{name}", content)
    assert "files appeared" in process.communicate()[0] and process.returncode == 2
    assert store.files("raced/events") == store.files("restored/events")


@only("azurite")
def test_a_stalled_download_from_azure_is_repeated(store, proxy, lb, tmp_path):
    store.small_table("stalled")
    stalls = iter([2])
    proxy.pace = lambda request, offset: time.sleep(next(stalls, 0) if request.endswith("part-1.parquet") else 0)
    lb("consolidate", f"{proxy.url}/stalled", "--out", tmp_path / "copy", AZURE_TIMEOUT="500ms")
    assert proxy.requests.count("GET /tests/lake/stalled/k=1/part-1.parquet") > 1
    assert pyarrow.parquet.read_table(tmp_path / "copy")["id"].to_pylist() == [0, 1, 2]


@only("azurite")
def test_inputs_stay_until_azure_has_finished_a_copy(store, proxy, lb):
    rows = store.small_table("pending")
    statuses = iter(["pending", "failed", "pending"])

    def edit(headers):
        is_head = proxy.requests[-1].startswith("HEAD")
        return [
            (name, next(statuses, value) if is_head and name == "x-ms-copy-status" else value)
            for name, value in headers
        ]

    proxy.edit_headers = edit
    merge = ["consolidate", f"{proxy.url}/pending", "--no-readers"]
    assert "ended as `failed`" in lb(*merge, status=2)
    assert store.rows("pending", "id") == rows and len(store.data_files("pending")) == 3
    lb(*merge)
    assert store.rows("pending", "id") == rows and len(store.files("pending")) == 1


@only("azurite")
def test_blobs_with_an_encryption_scope_of_their_own_stay(store, proxy, lb):
    """Azurite has no scopes, so the proxy tells of one: first for the table's blobs, and then for empty new ones too."""
    store.small_table("scope")
    merge = ["consolidate", f"{proxy.url}/scope", "--no-readers"]
    scope = [("x-ms-encryption-scope", "payroll")]
    proxy.edit_headers = lambda headers: headers + (scope if ("content-length", "0") not in headers else [])
    assert "encrypted with a key" in lb(*merge, status=1)
    assert len(store.files("scope")) == 3
    proxy.edit_headers = lambda headers: headers + scope
    lb(*merge)
    assert len(store.files("scope")) == 1
