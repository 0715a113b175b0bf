"""Missing rights, objects' properties, slow lines and the trash, on real MinIO and HDFS."""

import getpass
import json
import re
import threading
import time

import pytest
from store_faults import MOVING, PIECE, Proxy
from store_fixtures import KMS_KEY, cluster, parquet

# The footers of a table's first and last file are read for the signs of a catalog.
SAMPLED = 2
OLD, OLDER, NEW = "day=2020-01-02", "day=2020-01-01", "day=2999-01-01"
PURGE = ["--older-than", "1y", "--yes"]
GENERATE = ["generate", "tpcds", "--scale", 0.01, "--tables", "item", "--partition-by", "i_category"]
KINDS = [
    {},
    {"x-amz-server-side-encryption": "AES256"},
    {"x-amz-server-side-encryption": "aws:kms", "x-amz-server-side-encryption-aws-kms-key-id": KMS_KEY},
    {"x-amz-storage-class": "REDUCED_REDUNDANCY"},
    {"x-amz-tagging": "pii=yes&team=a%20b%2Bc"},
    {"x-amz-tagging": "pii=no"},
]
EVERYTHING = KINDS[2] | KINDS[3] | KINDS[4]


@pytest.fixture
def proxy(minio):
    with Proxy(minio) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def s3(layoutbench, proxy):
    def run(*args, status=0, **variables):
        done = layoutbench(*args, status=status, env=proxy.env | variables, timeout=300)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def as_user(layoutbench, hdfs):
    def run(user, *args, status=0, **variables):
        done = layoutbench(*args, status=status, env=hdfs.env | {"HADOOP_USER_NAME": user} | variables, timeout=300)
        return done.stdout + done.stderr

    return run


def properties(minio, folder, bucket="lake"):
    keys = re.findall("<Key>(.*?)</Key>", minio.call("GET", bucket, f"prefix={folder}%2F")[1])
    return sorted(minio.properties(f"{bucket}/{key}") for key in keys)


def hadoop_settings(folder, name, value):
    setting = f"<property><name>{name}</name><value>{value}</value></property>"
    (folder / "core-site.xml").write_text(f"<configuration>{setting}</configuration>")
    return {"HADOOP_CONF_DIR": str(folder)}


def give(hdfs, folder, user):
    for name in ["", *hdfs.statuses(folder)]:
        hdfs.call("PUT", f"{folder}/{name}", "SETOWNER", owner=user)


def test_a_role_that_may_not_delete_changes_nothing(minio, s3):
    minio.small_table("kept", [OLD, NEW])
    before, role = minio.files("kept"), minio.role(("s3:DeleteObject", "*"))
    for command in (["consolidate", "s3://lake/kept", "--no-readers"], ["purge", "s3://lake/kept", *PURGE]):
        assert "deleting is refused" in s3(*command, status=2, **role)
    assert minio.files("kept") == before


@pytest.mark.parametrize("pattern", ["k=2/*", "k=2/part-*", "k=2/*.parquet"])
@pytest.mark.parametrize("action", ["DeleteObject", "GetObject", "PutObject"])
def test_a_partition_that_lacks_a_right_is_left_alone(minio, s3, tmp_path, action, pattern):
    folder = tmp_path.name
    rows, role = minio.small_table(folder, ["k=1", "k=2"]), minio.role((f"s3:{action}", f"lake/{folder}/{pattern}"))
    command = ["consolidate", f"s3://lake/{folder}", "--no-readers"]
    assert f"blocked: s3://lake/{folder}/k=2: " in s3(*command, status=1, **role)
    assert minio.rows(folder, "id") == rows and len(minio.files(f"{folder}/k=1")) == 1
    assert sorted(minio.files(f"{folder}/k=2")) == [f"part-{part}.parquet" for part in range(3)]
    s3(*command)
    assert minio.rows(folder, "id") == rows and len(minio.files(folder)) == 2


def test_the_documented_rights_are_enough(minio, s3):
    rows = minio.small_table("least", [OLD, NEW])
    role = minio.role(actions=["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"])
    s3("consolidate", "s3://lake/least", "--no-readers", **role)
    s3("purge", "s3://lake/least", *PURGE, **role)
    assert minio.rows("least", "id") == rows[3:] and len(minio.files("least")) == 1


def test_purge_and_generate_change_nothing_unless_they_may_change_all(minio, s3):
    minio.small_table("expired", [OLDER, OLD, NEW])
    before, role = minio.files("expired"), minio.role(("s3:DeleteObject", f"lake/expired/{OLD}/*"))
    assert "s3:DeleteObject" in s3("purge", "s3://lake/expired", *PURGE, status=2, **role)
    assert minio.files("expired") == before

    books, generate = "lake/made/item/i_category=Books/*", [*GENERATE, "--out", "s3://lake/made"]
    assert "s3:PutObject" in s3(*generate, status=2, **minio.role(("s3:PutObject", books)))
    assert not minio.files("made")
    s3(*generate)
    before = minio.files("made")
    for action in ("s3:PutObject", "s3:DeleteObject"):
        assert action in s3(*generate, "--format", "orc", status=2, **minio.role((action, books)))
        assert minio.files("made") == before


@pytest.mark.parametrize(
    "lock",
    [{"legal-hold": "ON"}, {"mode": "GOVERNANCE", "retain-until-date": "2999-01-01T00:00:00Z"}],
    ids=["hold", "retention"],
)
def test_locked_objects_stay(minio, s3, request, lock):
    bucket = request.node.callspec.id
    minio.call("PUT", bucket, headers={"x-amz-bucket-object-lock-enabled": "true"})
    for day in (OLDER, OLD):
        for part in range(3):
            headers = {f"x-amz-object-lock-{name}": value for name, value in lock.items() if (day, part) == (OLD, 1)}
            minio.call("PUT", f"{bucket}/t/{day}/part-{part}.parquet", body=parquet(id=[part]), headers=headers)
    assert "Object Lock" in s3("purge", f"s3://{bucket}/t", *PURGE, status=2)
    assert len(properties(minio, "t", bucket)) == 6
    assert "Object Lock" in s3("consolidate", f"s3://{bucket}/t", "--no-readers", status=1)
    assert len(properties(minio, "t", bucket)) == 4


def test_objects_keep_their_properties_and_only_like_ones_merge(minio, proxy, s3, binary, tmp_path):
    for number, headers in enumerate([*KINDS, *KINDS, EVERYTHING]):
        minio.call("PUT", f"lake/kinds/k=1/part-{number}.parquet", body=parquet(id=[number]), headers=headers)
    rows, kinds = minio.rows("kinds", "id"), sorted(set(properties(minio, "kinds")))
    assert len(kinds) == 7

    minio.call("PUT", "other")
    for bucket in ("lake", "other"):
        s3("consolidate", "s3://lake/kinds", "--out", f"s3://{bucket}/kinds-copy")
        assert properties(minio, "kinds-copy", bucket) == kinds
    for shard in ("1/2", "2/2"):
        s3("consolidate", "s3://lake/kinds", "--out", "s3://lake/kinds-shards", "--shard", shard)
    assert properties(minio, "kinds-shards%2Fk%3D1") == kinds
    s3("consolidate", "s3://lake/kinds", "--out", tmp_path / "disk")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "disk").rglob("*.parquet")} == {0o600}

    command = ["consolidate", "s3://lake/kinds", "--no-readers"]
    proxy.kill([binary, *command], **MOVING)
    assert set(properties(minio, "kinds%2F.layoutbench-work%2Fstaged")) == {
        minio.properties(f"lake/kinds/k=1/part-{number}.parquet") for number in range(len(KINDS))
    }
    s3(*command)
    assert properties(minio, "kinds") == kinds and minio.rows("kinds", "id") == minio.rows("kinds-copy", "id") == rows


def test_an_upload_in_parts_keeps_them_too(minio, proxy, s3):
    for part in range(2):
        content = parquet(id=range(part * 600_000, (part + 1) * 600_000))
        minio.call("PUT", f"lake/large/part-{part}.parquet", body=content, headers=EVERYTHING)
    [kind] = set(properties(minio, "large"))
    s3("consolidate", "s3://lake/large", "--no-readers", AWS_SERVER_SIDE_ENCRYPTION="AES256")
    assert properties(minio, "large") == [kind] and any("partNumber=2" in request for request in proxy.requests)
    assert minio.rows("large", "id") == [("", id) for id in range(1_200_000)]


def test_a_copy_is_not_less_protected_than_its_buckets_default(minio, s3):
    rule = f"<SSEAlgorithm>aws:kms</SSEAlgorithm><KMSMasterKeyID>{KMS_KEY}</KMSMasterKeyID>"
    rule = f"<Rule><ApplyServerSideEncryptionByDefault>{rule}</ApplyServerSideEncryptionByDefault></Rule>"
    settings = f"<ServerSideEncryptionConfiguration>{rule}</ServerSideEncryptionConfiguration>"
    minio.call("PUT", "vault")
    minio.call("PUT", "vault", "encryption=", settings.encode())
    for part in range(2):
        minio.call("PUT", f"lake/weak/part-{part}.parquet", body=parquet(id=[part]), headers=KINDS[1])
    s3("consolidate", "s3://lake/weak", "--out", "s3://vault/weak")
    assert [kind[0] for kind in properties(minio, "weak", "vault")] == ["aws:kms"]


def test_tags_that_cannot_be_read_are_not_dropped(minio, proxy, s3):
    for part in range(2):
        minio.call("PUT", f"lake/tagged/part-{part}.parquet", body=parquet(id=[part]), headers=KINDS[4])
    before, role = properties(minio, "tagged"), minio.role(("s3:GetObjectTagging", "*"))
    command = ["consolidate", "s3://lake/tagged", "--no-readers"]
    assert "s3:GetObjectTagging" in s3(*command, status=1, **role)
    # Amazon's S3 does not tell such a role that there are any.
    proxy.edit_headers = lambda headers: [h for h in headers if h[0].lower() not in ("server", "x-amz-tagging-count")]
    assert "s3:GetObjectTagging" in s3(*command, status=1, **role)
    assert properties(minio, "tagged") == before
    s3(*command)
    assert properties(minio, "tagged") == before[:1]


def test_plain_objects_take_one_request_each(minio, proxy, s3):
    minio.small_table("count", files=40)
    assert json.loads(s3("consolidate", "s3://lake/count", "--no-readers", "--json"))["files_after"] == 1
    assert len([request for request in proxy.requests if re.match(r"(GET|HEAD) \S+/part-", request)]) == 40 + SAMPLED


@pytest.mark.slow
def test_a_slow_transfer_goes_on_and_a_stalled_one_is_repeated(minio, proxy, s3):
    for part in range(2):
        minio.write_rows(f"slow/part-{part}.parquet", id=range(part * 500_000, (part + 1) * 500_000))
    stalls, ended = {"GET", "PUT"}, threading.Event()

    def pace(request, offset):
        if "part-" in request and offset == 10 * PIECE and request[:3] in stalls:
            stalls.remove(request[:3])
            ended.wait()
        elif "part-" in request:
            time.sleep(0.12 if request.startswith("GET") else 0.06)

    proxy.pace = pace
    s3("consolidate", "s3://lake/slow", "--no-readers", AWS_TIMEOUT="5s")
    ended.set()
    assert not stalls and minio.rows("slow", "id") == [("", id) for id in range(1_000_000)]
    assert len([request for request in proxy.requests if re.match(r"GET \S+/part-", request)]) == 3 + SAMPLED


@pytest.mark.slow
def test_a_download_resumes_for_as_long_as_it_gains(minio, proxy, s3, tmp_path):
    minio.write_rows("broken/part-0.parquet", id=range(120_000))

    def pace(request, offset):
        if offset:
            raise ConnectionResetError

    proxy.pace = pace
    s3("consolidate", "s3://lake/broken", "--out", tmp_path / "copy")
    assert (tmp_path / "copy/part-0.parquet").read_bytes() == minio.read("broken/part-0.parquet")


def test_a_download_that_stays_stalled_ends(minio, proxy, s3):
    rows, ended = minio.small_table("stalled"), threading.Event()
    proxy.pace = lambda request, offset: "part-1" in request and ended.wait()
    assert "stalled for 1s" in s3("consolidate", "s3://lake/stalled", "--no-readers", status=2, AWS_TIMEOUT="1s")
    ended.set()
    assert minio.rows("stalled", "id") == rows


@pytest.mark.slow
def test_a_stalled_download_from_hdfs_ends(hdfs, binary, tmp_path):
    hdfs.small_table("stalled")
    settings = hadoop_settings(tmp_path, "dfs.client.socket-timeout", 2000)
    with Proxy(hdfs) as proxy:
        command = [binary, "consolidate", f"{proxy.url}/stalled", "--out", tmp_path / "copy"]
        with proxy.stopped(command, s3=None, hdfs=r"getBlockLocations.*/part-", env=settings) as process:
            assert "stalled for 2s" in process.communicate(timeout=120)[0]
        proxy.shutdown()


def test_hdfs_folders_that_may_not_be_changed_are_left_alone(hdfs, as_user):
    rows, table = hdfs.small_table("modes", [OLDER, OLD, "day=2020-01-03", NEW]), f"{hdfs.url}/modes"
    give(hdfs, "modes", "ann")
    hdfs.call("PUT", f"modes/{OLD}", "SETPERMISSION", permission="555")
    give(hdfs, "modes/day=2020-01-03", "bob")
    hdfs.call("PUT", "modes/day=2020-01-03", "SETPERMISSION", permission="1777")
    output = as_user("ann", "consolidate", table, "--no-readers", status=1)
    assert output.count("blocked: ") == 2 and "sticky bit" in output and "Merged 2 of 4" in output
    assert hdfs.rows("modes", "id") == rows and len(hdfs.files("modes")) == 8

    for folder in (OLD, "day=2020-01-03"):
        assert "may not be removed" in as_user("ann", "purge", table, *PURGE, status=2)
        assert hdfs.rows("modes", "id") == rows
        hdfs.call("PUT", f"modes/{folder}", "SETPERMISSION", permission="777")
    as_user("ann", "purge", table, *PURGE)
    assert hdfs.rows("modes", "id") == rows[9:] and not hdfs.statuses("user/ann")


def test_generate_keeps_a_table_in_hdfs_that_it_could_only_half_delete(hdfs, as_user):
    hdfs.call("PUT", "made", "MKDIRS", permission="777")
    generate = [*GENERATE, "--out", f"{hdfs.url}/made"]
    as_user("ann", *generate)
    before = hdfs.files("made")
    hdfs.call("PUT", "made/item/i_category=Books", "SETPERMISSION", permission="555")
    assert "may not be changed" in as_user("ann", *generate, "--format", "orc", status=2)
    assert hdfs.files("made") == before


def test_a_merge_that_a_quota_stops_leaves_no_row_twice(hdfs, as_user):
    rows = hdfs.small_table("quota", ["k=1", "k=2"], files=4)
    for part in range(2):
        hdfs.call("PUT", f"quota/k=2/part-{part}.parquet", "SETPERMISSION", permission="600")
    hdfs.call("PUT", "quota/k=2", "SETQUOTA", namespacequota=6)
    command = [getpass.getuser(), "consolidate", f"{hdfs.url}/quota", "--no-readers"]
    assert "quota" in as_user(*command, status=2).replace("/quota", "")
    assert hdfs.rows("quota", "id") == rows and len(hdfs.data_files("quota")) == 5
    hdfs.call("PUT", "quota/k=2", "SETQUOTA", namespacequota=100)
    as_user(*command)
    assert hdfs.rows("quota", "id") == rows and len(hdfs.files("quota")) == 3


def test_the_clients_settings_turn_the_trash_on(hdfs, as_user, tmp_path):
    rows, settings = hdfs.small_table("client", [OLD, NEW]), hadoop_settings(tmp_path, "fs.trash.interval", 60)
    give(hdfs, "client", "cy")
    command = ["cy", "purge", f"{hdfs.url}/client", *PURGE]
    assert "/user/cy" in as_user(*command, status=2, **settings)
    assert hdfs.rows("client", "id") == rows
    hdfs.call("PUT", "user/cy", "MKDIRS")
    give(hdfs, "user/cy", "cy")
    as_user(*command, **settings)
    assert hdfs.rows("user/cy/.Trash/Current/client", "id") + hdfs.rows("client", "id") == rows
    assert hdfs.statuses("user/cy")[".Trash"]["permission"] == "700"


@pytest.mark.slow
def test_the_namenode_turns_the_trash_on(layoutbench, tmp_path):
    with cluster(tmp_path, HDFS_TRASH_MINUTES="1440") as hdfs:
        trash = f"user/{getpass.getuser()}/.Trash/Current"
        hdfs.write(f"{trash}/file", b"mine")
        for folder in ("t", "t", "file/t"):
            rows = hdfs.small_table(folder, [OLD, NEW], files=1)
            layoutbench("purge", f"{hdfs.url}/{folder}", *PURGE)
            assert hdfs.rows(folder, "id") == rows[1:]
        found = sorted(
            re.sub(r"\d{13}(?=/)", "TIME", name).removesuffix("/part-0.parquet") for name in hdfs.files(trash)
        )
        assert found == ["file", f"fileTIME/t/{OLD}", f"t/{OLD}", f"t/{OLD}TIME"]
