"""A log of a million statements is grouped in under a minute, in memory that does not hold its text."""

import csv
import json
import random

import pytest

STATEMENTS = 1_000_000


def statement(rng, shape):
    keys = ", ".join(str(rng.randrange(100_000)) for _ in range(rng.randint(1, 12)))
    return (
        f"/* dashboard {rng.randrange(500)} */ SELECT c.city, count(*), sum(o.paid) AS total_{shape}\n"
        "FROM lake.shop.orders o JOIN lake.shop.customers c ON o.k = c.k\n"
        f"WHERE o.day >= DATE '2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}' AND o.k IN ({keys})\n"
        f"GROUP BY c.city ORDER BY 2 DESC LIMIT {rng.randint(10, 100)}"
    )


def write_log(path, shape_of):
    """Every twentieth statement writes."""
    rng = random.Random(1)
    texts = (statement(rng, shape_of(rng, n)) for n in range(STATEMENTS))
    rows = ((n, "FINISHED", text if n % 20 else f"INSERT INTO totals {text}") for n, text in enumerate(texts))
    names = ["query_id", "state", "query"]
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.writer(file)
            writer.writerow(names)
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)


SHAPES = {
    "even": lambda rng, _: rng.randrange(100),
    "long-tailed": lambda rng, _: int(rng.paretovariate(0.5)),
    "all-different": lambda _, number: number,
}


@pytest.mark.parametrize(
    ("name", "shapes"), [("log.csv", "even"), ("log.jsonl", "long-tailed"), ("log.csv", "all-different")]
)
def test_a_million_statements(binary, measure, tmp_path, name, shapes):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/orders.csv").write_text("k,day,paid\n1,2024-01-01,2\n")
    (tmp_path / "shop/customers.csv").write_text("k,city\n1,Oslo\n")
    (tmp_path / "w.yaml").write_text(f"dataset: ./shop\nqueries: {name}\n")
    write_log(tmp_path / name, SHAPES[shapes])

    done = measure(binary, "run", tmp_path / "w.yaml", "--dry-run", "--json")
    print(f"{name}, {shapes}: {done.seconds:.1f} s, {done.peak_bytes / 2**20:.0f} MiB")
    queries = json.loads(done.stdout)["queries"]
    assert len({query["template"] for query in queries}) == 100
    assert sum(query.get("weight", 1) for query in queries) == pytest.approx(0.95 * STATEMENTS)
    assert done.seconds < 60
    assert done.peak_bytes < 512 * 2**20
