"""`replay` and `ingest` against a real Apache Kafka broker."""

import fcntl
import json
import signal
import socket
import time

import pytest
from engine_fixtures import PASSWORD
from kafka_fixtures import assert_each_once, content, numbered_lines, wait_until


@pytest.fixture
def sample(tmp_path):
    return numbered_lines(tmp_path / "sample.csv", range(3))


def generate(layoutbench, folder, *args):
    layoutbench("generate", *args, "--out", folder)
    return json.loads((folder / "events/_layoutbench.json").read_text())


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_the_whole_path_keeps_the_sources_rows(stream, layoutbench, sql, layout_faults, tmp_path, format):
    source = generate(layoutbench, tmp_path / "source", "events", "--scale", 0.002)
    replayed = stream.replay("events", "--scale", 0.002, "--key-column", "customer_id")
    settings = ["--consumers", 3, "--flush", "12h", "--format", format]
    report = stream.ingest(*settings, "--report", tmp_path / "report")
    assert replayed["records"] == report["rows"] == source["rows"]
    assert replayed["fingerprint"] == report["table"]["fingerprint"] == source["fingerprint"]
    assert (report["lag_at_start"], report["lag"]) == (source["rows"], 0)
    assert "Files produced per hour" in (tmp_path / "report/ingest.html").read_text()
    assert layout_faults(tmp_path / "report/ingest.html") == []

    def check(files):
        assert json.loads(layoutbench("inspect", stream.table, "--json").stdout)["files"] == files
        everything = f"SELECT {', '.join(column['name'] for column in source['columns'])} FROM events ORDER BY event_id"
        assert sql(stream.table, everything) == sql(tmp_path / "source", everything)
        assert format == "orc" or content(stream.table) == content(tmp_path / "source/events")

    check(report["files"])
    layoutbench("consolidate", stream.table)
    check(30)
    layoutbench("purge", stream.table, "--older-than", "1d", "--yes")
    assert stream.ingest(*settings)["rows"] == 0
    assert not list(stream.table.glob("event_date=*"))


@pytest.mark.parametrize(("assignment", "shares"), [("range", [4, 4, 2]), ("round-robin", [4, 3, 3])])
def test_the_prediction_and_the_layout_match_the_broker(stream, layoutbench, tmp_path, assignment, shares):
    (tmp_path / "days.yaml").write_text("{generator: events, days: 3, rows: 20000}")
    stream.topic = f"{assignment}-a,{assignment}-b"
    stream.replay(tmp_path / "days.yaml", "--partitions", 5)
    report = stream.ingest("--consumers", 3, "--assignment", assignment, "--flush", "1h", "--partition-by", "day,hour")
    assert [len(consumer["partitions"]) for consumer in report["consumers"]] == shares
    assert all(consumer["partitions"] == consumer["predicted"] for consumer in report["consumers"])
    assert report["skew"] == pytest.approx(1.2)

    ingest = f"consumers=3,flush=1h,topics=2,partitions=5,assignment={assignment}"
    layout = ["--partition-by", "day,hour", "--ingest", ingest]
    predicted = len(generate(layoutbench, tmp_path / "layout", tmp_path / "days.yaml", *layout)["files"])
    real = len(list(stream.table.rglob("*.parquet")))
    print(f"{assignment}: {real} files through the broker, {predicted} without")
    assert report["files"] == real and predicted == pytest.approx(real, rel=0.1)


@pytest.mark.slow
def test_kills_a_consolidation_and_a_broker_restart_change_nothing(stream, layoutbench, sample, tmp_path):
    stream.replay(numbered_lines(tmp_path / "none.csv", []), "--partitions", 4)
    for first in range(0, 6000, 2000):
        rows = stream.ledger()["rows"]
        consumers = stream.follow("--consumers", 2, "--flush", "200ms", schema=sample)
        stream.replay(numbered_lines(tmp_path / "lines.csv", range(first, first + 1000)))
        wait_until(lambda: stream.ledger()["rows"] > rows)  # noqa: B023
        replay = stream.start(
            "replay", numbered_lines(tmp_path / "lines.csv", range(first + 1000, first + 2000)), "--rate", 500
        )
        wait_until(lambda: stream.ledger()["rows"] > first + 1000)  # noqa: B023
        if first == 0:
            stream.broker.restart()
            wait_until(lambda: stream.ledger()["rows"] == 1980)
        layoutbench("consolidate", stream.table)
        assert consumers.poll() is None
        consumers.kill()
        assert json.loads(replay.communicate()[0])["records"] == 1000
    stream.finish(sample)
    assert_each_once(stream, range(6000))


def test_a_live_topic_gets_one_flush_an_interval(stream, sample, tmp_path):
    stream.replay(numbered_lines(tmp_path / "first.csv", [0]), "--partitions", 2)
    consumer = stream.follow("--flush", "1s", schema=sample)
    wait_until(lambda: stream.ledger()["rows"] == 1)
    seconds = stream.replay(numbered_lines(tmp_path / "lines.csv", range(1, 1000)), "--rate", 200)["seconds"]
    wait_until(lambda: stream.ledger()["rows"] == 990)
    consumer.terminate()
    [load] = json.loads(consumer.communicate()[0])["consumers"]
    assert seconds >= 999 / 200 and 3 <= load["flushes"] - 1 <= seconds + 2


@pytest.mark.slow
def test_a_member_that_wakes_after_its_successor_adds_nothing_twice(stream, sample, tmp_path):
    stream.replay(numbered_lines(tmp_path / "first.csv", range(150)), "--partitions", 1)
    zombie = stream.follow("--flush", "365d", "--flush-rows", 100, schema=sample)
    wait_until(lambda: stream.ledger()["set_aside"] == 1 and stream.set_aside())
    # It holds 50 records now. Taking its lock shows that it is not stopped in the middle of a commit.
    with open(stream.table / "_ingest/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        zombie.send_signal(signal.SIGSTOP)
    stream.replay(numbered_lines(tmp_path / "second.csv", range(150, 300)))
    assert stream.ingest(schema=sample, status=1)["rows"] == 198
    zombie.send_signal(signal.SIGCONT)
    stream.replay(numbered_lines(tmp_path / "third.csv", range(300, 450)))
    wait_until(lambda: stream.ledger()["rows"] > 297)
    zombie.terminate()
    assert json.loads(zombie.communicate()[0])["consumers"][0]["assignments"] >= 2
    stream.finish(sample)
    assert_each_once(stream, range(450))


def test_expired_records_and_a_topic_that_was_created_again_are_refused(stream, sample, tmp_path):
    stream.replay(numbered_lines(tmp_path / "none.csv", []), "--partitions", 1)
    stream.ingest(schema=sample)
    stream.replay(numbered_lines(tmp_path / "lines.csv", range(10)))
    stream.broker.admin(stream.topic, "expire", "4")
    assert "deleted offsets 0 to 3" in stream.ingest(schema=sample, status=2)
    stream.ingest("--skip-expired", schema=sample)

    stream.broker.admin(stream.topic, "delete")
    stream.replay(numbered_lines(tmp_path / "other.csv", range(50, 70)), "--partitions", 1)
    assert "created again" in stream.ingest(schema=sample, status=2)
    assert_each_once(stream, range(4, 10))


@pytest.mark.parametrize(
    ("properties", "expected"), [("", "raise message.max.bytes"), ("message.max.bytes=9000000", "not delivered")]
)
def test_a_record_that_is_refused_fails_the_replay(stream, layoutbench, tmp_path, properties, expected):
    stream.properties.write_text(properties)
    (tmp_path / "large.csv").write_text("text\n" + "x" * 2_000_000)
    error = layoutbench("replay", tmp_path / "large.csv", *stream.where(), status=2).stderr
    assert "after 0 confirmed records" in error and expected in error


def test_tls_and_sasl_pass_through_and_the_password_stays_secret(stream, layoutbench, sample):
    def run(*command, password=PASSWORD, more="", status=0):
        stream.properties.write_text(
            f"bootstrap.servers={stream.broker.tls_address}\nsecurity.protocol=SASL_SSL\nsasl.mechanisms=PLAIN\n"
            f"ssl.ca.location={stream.broker.folder}/server.pem\nsasl.username=layoutbench\nsasl.password={password}\n{more}"
        )
        done = layoutbench(*command, "--topic", stream.topic, "--properties", stream.properties, status=status)
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout + done.stderr

    assert "3 records" in run("replay", sample)
    assert "3 rows" in run("ingest", stream.table, "--schema", sample, "--report", stream.table.parent / "_report")
    assert not any(PASSWORD.encode() in file.read_bytes() for file in stream.table.parent.rglob("*") if file.is_file())
    assert "Authentication failed" in run("replay", sample, password=f"{PASSWORD}-wrong", status=2)
    assert "`sasl.pasword` is refused" in run("replay", sample, more=f"sasl.pasword={PASSWORD}", status=2)


def test_a_missing_topic_is_named_and_no_table_is_begun(stream):
    assert f"there is no topic `{stream.topic}`" in stream.ingest(status=2)
    assert not stream.table.exists()


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_broker_is_named_within_15_seconds(layoutbench, tmp_path, listens):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address, start = f"127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        command = ["ingest", tmp_path / "table", "--schema", "events"] if listens else ["replay", "events"]
        error = layoutbench(*command, "--brokers", address, "--topic", "t", status=2).stderr
    assert f"cannot reach Kafka at {address}" in error and time.monotonic() - start < 15
