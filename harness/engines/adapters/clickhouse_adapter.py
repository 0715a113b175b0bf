"""ClickHouse, in this process, through chDB."""

import json
import time
import uuid
from collections import Counter
from typing import Any, ClassVar

import chdb
from adapter import Connection, Executed, Json, Rows

END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def connect() -> Any:
    """A session of this process's one engine."""
    return chdb.connect(":memory:")  # type: ignore[no-untyped-call]


class Adapter(Connection):
    #: The queries being measured in this process, and how many have started. The counters are the whole process's.
    measuring: ClassVar[set["Adapter"]] = set()
    started = 0

    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        self.session = connect()
        self.tag = uuid.uuid4().hex
        self.execute(f"SET log_comment = '{self.tag}'")

    def execute(self, sql: str) -> Rows:
        return [json.loads(line) for line in self.session.query(sql, "JSONCompactEachRow").bytes().splitlines()]

    def events(self) -> Counter[str]:
        return Counter({event: int(value) for event, value in self.execute("SELECT event, value FROM system.events")})

    def measure(self, sql: str) -> Executed:
        alone = not self.measuring
        self.measuring.add(self)
        Adapter.started = turn = Adapter.started + 1
        try:
            before = self.events()
            cpu, start = time.process_time(), time.perf_counter()
            result = self.session.query(sql, "ArrowStream")
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
            events = self.events() - before
        finally:
            self.measuring.remove(self)
        if not (stream := result.bytes()).endswith(END_OF_STREAM):
            raise ValueError("the statement gave no rows as Arrow: it must be a query without a FORMAT")
        executed = Executed(seconds, lambda output: output.write(stream), cpu_seconds=cpu)
        if alone and turn == Adapter.started:
            executed.files_read = events["EngineFileLikeReadFiles"]
            # Only the Parquet reader counts the bytes that it takes from files.
            executed.bytes_read = events["ParquetPrefetcherReadBytes"] or None
        return executed

    def cancel(self) -> None:
        with connect() as other:
            other.query(f"KILL QUERY WHERE Settings['log_comment'] = '{self.tag}'")

    def close(self) -> None:
        self.session.close()
