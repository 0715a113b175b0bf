"""A made-up table of visits in order of time, and a query log for it."""

import csv
import datetime
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

DAYS, TENANTS, USERS = 360, 2_000, 1_000_000
FIRST_DAY = datetime.date(2025, 1, 1)
TENANT_SHARES = 1 / np.arange(1, TENANTS + 1) ** 1.1
TENANT_SHARES /= TENANT_SHARES.sum()
# The busy tenants are not those with the lowest numbers.
TENANT_NUMBERS = np.random.default_rng(0).permutation(TENANTS)


def visits_of(day, rows):
    rng = np.random.default_rng(day)
    midnight = np.datetime64(FIRST_DAY) + day
    return pa.table(
        {
            "ts": midnight + np.sort(rng.integers(86_400_000, size=rows)).astype("timedelta64[ms]"),
            "day": np.full(rows, midnight),
            "tenant": TENANT_NUMBERS[rng.choice(TENANTS, rows, p=TENANT_SHARES)].astype("int32"),
            "user_id": rng.integers(USERS, size=rows),
            "kind": pa.array(["view", "click", "cart", "buy"]).take((4 * rng.random(rows) ** 2).astype(int)),
            "cents": rng.exponential(2_000, rows).astype("int64"),
            "millis": rng.integers(5, 900, rows, dtype="int32"),
        }
    )


def write_visits(folder, rows, *, by_day=False, days_a_file=30):
    """With pyarrow's defaults, in one folder for each day or all in one."""
    step = 1 if by_day else days_a_file
    for first in range(0, DAYS, step):
        table = pa.concat_tables(visits_of(day, rows // DAYS) for day in range(first, first + step))
        own = folder / f"day={FIRST_DAY + datetime.timedelta(first)}" if by_day else folder
        own.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.drop_columns("day") if by_day else table, own / f"part-{first:05}.parquet")


def statements(count, seed):
    """Each filters by a range of days, by one tenant, by a range of users, or by two of these."""
    rng = random.Random(seed)

    def days():
        first = FIRST_DAY + datetime.timedelta(rng.randrange(DAYS - 14))
        return f"day BETWEEN DATE '{first}' AND DATE '{first + datetime.timedelta(rng.randrange(14))}'"

    def tenant():
        return f"tenant = {rng.choices(TENANT_NUMBERS, TENANT_SHARES**0.5)[0]}"

    def users():
        first = rng.randrange(USERS - 10_000)
        return f"user_id BETWEEN {first} AND {first + rng.randrange(1_000, 10_000)}"

    filters = [[days], [tenant], [users], [days, tenant], [days, users], [tenant, users]]
    conditions = (" AND ".join(part() for part in filters[n % len(filters)]) for n in range(count))
    return [f"SELECT kind, count(*), sum(cents) FROM visits WHERE {it} GROUP BY kind" for it in conditions]


def write_log(path, count=2_000):
    with path.open("w", newline="") as file:
        rows = enumerate(text.replace("visits", "lake.web.visits") for text in statements(count, seed=1))
        csv.writer(file).writerows([("query_id", "query"), *rows])
