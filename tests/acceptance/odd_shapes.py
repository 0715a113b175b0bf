"""Tables of unusual shapes, as pyarrow writes them. Each has the columns `id`, `shop` and `score`, and the key `day`.

usage: odd_shapes.py CACHE SHAPE...
"""

import fcntl
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LAST_DAY = date(2020, 1, 31)
WORDS = pa.array([f"word-{n * 7919 % 10_007}" for n in range(1000)])
SMALL_PARTITIONS, SMALL_ROWS, HUGE_ROWS = 50_000, 10, 2_000_000


def rows_with(rng, first_id, rows, **columns):
    ids = np.arange(first_id, first_id + rows)
    common = {"id": ids, "shop": rng.integers(0, 50, rows, dtype=np.int32), "score": rng.integers(0, 1 << 40, rows)}
    return pa.table(common | columns)


def words(rng, count):
    return WORDS.take(rng.zipf(1.2, count) % len(WORDS))


def offsets(lengths):
    return pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())


def in_files(rows, days, files_per_day):
    """Gives each file's age in days, and its rows."""
    each = len(rows) // (days * files_per_day)
    return ((n // files_per_day, rows.slice(n * each, each)) for n in range(days * files_per_day))


def tiny(rng):
    return in_files(rows_with(rng, 0, 40, name=words(rng, 40)), 2, 2)


def wide(rng):
    """500 columns of five types."""
    rows = 60_000
    kinds = [
        lambda: rng.integers(0, 1 << 20, rows),
        lambda: rng.random(rows),
        lambda: words(rng, rows),
        lambda: pa.array(rng.integers(0, 100, rows, dtype=np.int32), mask=rng.random(rows) < 0.3),
        lambda: rng.random(rows) < 0.5,
    ]
    return in_files(rows_with(rng, 0, rows, **{f"c{n}": kinds[n % 5]() for n in range(496)}), 2, 60)


def long(rng):
    """400 MB of documents of 10 kB to 1 MB."""
    text = " ".join(words(rng, 1_000_000).to_pylist())
    for n in range(80):
        spans = zip(rng.integers(0, len(text) - 10**6, 24), (10 ** rng.uniform(4, 6, 24)).astype(int), strict=True)
        yield n // 40, rows_with(rng, n * 24, 24, body=[text[start : start + length] for start, length in spans])


def overlong(rng):
    """2.5 GB of strings in 2,500 rows, which is more than 32-bit offsets reach. They compress to a twentieth."""
    for n in range(25):
        yield 0, rows_with(rng, n * 100, 100, body=[f"{n * 100 + row:010}" * 100_000 for row in range(100)])


def nested(rng):
    """A list, a struct, a map and a list of structs, with NULLs at several levels."""
    rows = 600_000

    def lists(most, make_items):
        lengths = rng.integers(0, most + 1, rows)
        return offsets(lengths), make_items(lengths.sum())

    def items(count):
        price = pa.array(rng.integers(1, 10_000, count) / 100, mask=rng.random(count) < 0.1)
        return pa.StructArray.from_arrays([rng.integers(0, 1 << 30, count), price], ["item", "price"])

    point = pa.StructArray.from_arrays([rng.random(rows), rng.random(rows)], ["x", "y"])
    place = pa.StructArray.from_arrays(
        [words(rng, rows), point], ["city", "point"], mask=pa.array(rng.random(rows) < 0.1)
    )
    ends, values = lists(4, lambda count: words(rng, count))
    keys = WORDS.take(np.arange(len(values)) % 7)
    columns = {
        "tags": pa.ListArray.from_arrays(*lists(6, lambda count: words(rng, count))),
        "place": place,
        "labels": pa.MapArray.from_arrays(ends, keys, values),
        "basket": pa.ListArray.from_arrays(*lists(8, items)),
    }
    return in_files(rows_with(rng, 0, rows, **columns), 2, 100)


def skewed(rng):
    """One partition of 2,000,000 rows in 200 files, among 50,000 of 10 rows. Every tenth of those has two files."""
    rows = HUGE_ROWS + SMALL_PARTITIONS * SMALL_ROWS
    table = rows_with(rng, 0, rows, name=words(rng, rows))
    yield from in_files(table.slice(0, HUGE_ROWS), 1, 200)
    for n in range(SMALL_PARTITIONS):
        small = table.slice(HUGE_ROWS + n * SMALL_ROWS, SMALL_ROWS)
        yield from ((n + 1, part) for _, part in in_files(small, 1, 1 if n % 10 else 2))


SHAPES = {shape.__name__: shape for shape in [tiny, wide, long, overlong, nested, skewed]}


def cached(data, make):
    """Gives the table `data/t`, which `make` writes unless it is there. It is not to be changed."""
    data.parent.mkdir(parents=True, exist_ok=True)
    with data.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not data.exists():
            draft = data.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            (draft / "t").mkdir(parents=True)
            make(draft / "t")
            draft.rename(data)
    return data / "t"


def table(cache, shape):
    def make(root):
        for n, (age, rows) in enumerate(SHAPES[shape](np.random.default_rng(1))):
            folder = root / f"day={LAST_DAY - timedelta(age)}"
            folder.mkdir(exist_ok=True)
            pq.write_table(rows, folder / f"part-{n:05}.parquet", compression="snappy", store_schema=False)

    return cached(cache / f"odd-{shape}", make)


def in_one_file(cache, shape):
    """The same rows, with `day` as a column."""

    def make(root):
        ages, parts = zip(*SHAPES[shape](np.random.default_rng(1)), strict=True)
        days = np.datetime64(LAST_DAY) - np.repeat(ages, [len(part) for part in parts])
        rows = pa.concat_tables(parts).combine_chunks().append_column("day", pa.array(days))
        pq.write_table(rows, root / "part-00000.parquet", compression="snappy", store_schema=False)

    return cached(cache / f"odd-{shape}-file", make)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(table(Path(sys.argv[1]), name))
