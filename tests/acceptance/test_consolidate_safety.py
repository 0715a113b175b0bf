"""Consolidating in place loses and duplicates no row, as DuckDB and pyarrow count them.

The checks that mount a file system or change the user need root.
"""

import itertools
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import duckdb
import pyarrow as pa
import pytest
from numbered_parts import (
    ROWS,
    assert_finished,
    ids_by_duckdb,
    ids_by_pyarrow,
    linked_copy,
    state_after_kill,
    write_part,
    write_table,
)

NOBODY = 65534


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(("method", "kills"), [("swap", 200), ("move", 100)])
def test_random_kills(binary, layoutbench, tmp_path, method, kills):
    # A neighbour with the same columns would put the work folder further out.
    source, table = tmp_path / "source", tmp_path / "lake" / "t"
    ids = write_table(source, partitions=4, files=60)
    for partition in source.iterdir() if method == "move" else []:
        (partition / "rules-out-a-swap").mkdir()
    command = ["consolidate", table, *(["--no-readers"] if method == "move" else [])]
    linked_copy(source, table)
    start = time.perf_counter()
    layoutbench(*command)
    seconds = time.perf_counter() - start

    chance, states = random.Random(1), Counter()
    while states.total() < kills:
        linked_copy(source, table)
        expected = ids
        # A second kill hits the recovery from the first.
        for attempt in range(chance.choice([1, 2])):
            run = subprocess.Popen([binary, *command], stdout=subprocess.DEVNULL)
            time.sleep(chance.uniform(0, seconds / (1 + 3 * attempt)))
            run.kill()
            assert run.wait() in (0, -signal.SIGKILL)
            if run.returncode != 0:
                states[state_after_kill(table)] += 1
            if method == "swap":
                assert ids_by_duckdb(table) == expected
            write_part(table / "day=0" / f"late-{attempt}.parquet", len(expected) // ROWS)
            expected = list(range(len(expected) + ROWS))
        layoutbench(*command)
        assert_finished(table, expected, files=4)
    print(f"\n{states.total()} kills ({method}), by the furthest state found: {dict(states)}")
    assert states["journal.json"] and states["trash"]


def test_a_full_disk(binary, small_disk):
    table, filler = small_disk / "t", small_disk / "filler"
    ids = write_table(table, partitions=2, files=100)
    for room in range(0, 2 << 20, 16 << 10):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        done = subprocess.run([binary, "consolidate", table], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            break
        assert (done.returncode, "No space left" in done.stderr) == (2, True), done
        assert_finished(table, ids, files=200)
    assert room > 500 << 10
    assert_finished(table, ids, files=2)


def test_a_table_that_is_a_mount_point_needs_the_users_word(layoutbench, small_disk):
    ids = write_table(small_disk, partitions=2, files=5)
    assert "--no-readers" in layoutbench("consolidate", small_disk, status=2).stderr
    layoutbench("consolidate", small_disk, "--no-readers")
    assert_finished(small_disk, ids, files=2)


def test_a_copy_onto_a_mount_point(layoutbench, small_disk, tmp_path):
    ids = write_table(tmp_path / "t", partitions=2, files=5)
    layoutbench("consolidate", tmp_path / "t", "--out", small_disk)
    assert_finished(small_disk, ids, files=2)


def test_owners_and_access_lists_are_kept(binary, layoutbench):
    # user::rw- user:1234:r-- group::--- mask::r-- other::---
    access_list = bytes.fromhex(
        "02000000 01000600ffffffff 02000400d2040000 04000000ffffffff 10000400ffffffff 20000000ffffffff"
    )
    with tempfile.TemporaryDirectory() as folder:
        table, program = Path(folder) / "t", shutil.copy(binary, folder)
        ids = write_table(table, partitions=2, files=4)
        for path in [folder, table, table / "day=0", *table.glob("day=0/*")]:
            os.chown(path, NOBODY, NOBODY)
        for path in table.glob("day=0/*"):
            os.setxattr(path, "system.posix_acl_access", access_list)
        (table / "day=1").chmod(0o777)

        # Another user may write to day=1, but could not give root's files their owner.
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        done = subprocess.run(
            [program, "consolidate", table, "--partition", "day=1"], capture_output=True, text=True, check=False, **user
        )
        assert (done.returncode, "run as its owner" in done.stdout) == (1, True), done
        assert_finished(table, ids, files=8)

        layoutbench("consolidate", table)
        assert_finished(table, ids, files=2)
        (merged,) = table.glob("day=0/*")
        assert {(path.stat().st_uid, path.stat().st_gid) for path in [merged, merged.parent]} == {(NOBODY, NOBODY)}
        assert os.getxattr(merged, "system.posix_acl_access") == access_list


@pytest.mark.parametrize("read", [ids_by_duckdb, ids_by_pyarrow])
def test_a_concurrent_writer_and_reader(layoutbench, tmp_path, read):
    table = tmp_path / "t"
    at_start = write_table(table, partitions=2, files=40)
    stop, outcomes = Event(), Counter()

    def keep_writing():
        for number in itertools.count(len(at_start) // ROWS):
            if stop.wait(random.uniform(0, 0.06)):
                return number
            partition = table / f"day={number % 2}"
            write_part(partition / f".{number}.tmp", number)
            try:
                (partition / f".{number}.tmp").rename(partition / f"part-{number}.parquet")
            except FileNotFoundError:
                # It met the instant after a swap. The file must turn up.
                outcomes["repeated renames"] += 1
                time.sleep(1)
                (partition / f".{number}.tmp").rename(partition / f"part-{number}.parquet")

    def keep_reading():
        while not stop.is_set():
            try:
                ids = read(table)
            except (duckdb.Error, pa.ArrowInvalid, OSError):
                outcomes["failed reads"] += 1
            else:
                is_right = ids[: len(at_start)] == at_start and len(set(ids)) == len(ids)
                outcomes["right reads" if is_right else "miscounts"] += 1

    with ThreadPoolExecutor() as pool:
        writer, reader = pool.submit(keep_writing), pool.submit(keep_reading)
        try:
            while outcomes["runs that swapped"] < 100 and not writer.done():
                outcomes["runs that swapped"] += "Merged" in layoutbench("consolidate", table).stdout
        finally:
            stop.set()
    reader.result()
    print(f"\n{read.__name__}: {dict(outcomes)}")
    assert outcomes["right reads"] and not outcomes["miscounts"]
    layoutbench("consolidate", table)
    assert_finished(table, list(range(writer.result() * ROWS)), files=2)
