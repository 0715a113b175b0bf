"""DuckDB, in this process."""

import json
import re
import shlex
import sys
import time
from typing import BinaryIO

import duckdb
import pyarrow
from adapter import Connection, Executed, Json, Rows, Unsupported

#: Batches that the harness can share among its threads.
BATCH_ROWS = 65_536


class Adapter(Connection):
    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        # Connections to a named in-memory database share it.
        self.database = duckdb.connect(":memory:layoutbench", config=options)

    def execute(self, sql: str) -> Rows:
        try:
            rows: Rows = self.database.execute(sql).fetchall()
        except duckdb.Error as error:
            if missing := re.search(r'(\w+)\.duckdb_extension" not found', str(error)):
                install = shlex.join([sys.executable, "-c", f'import duckdb; duckdb.install_extension("{missing[1]}")'])
                raise Unsupported(f"DuckDB lacks its extension {missing[1]}; to download it, run {install}") from error
            raise
        return rows

    def measure(self, sql: str) -> Executed:
        cpu, start = time.process_time(), time.perf_counter()
        table = self.database.sql(sql).to_arrow_table()
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu

        def write(output: BinaryIO) -> None:
            with pyarrow.ipc.new_stream(output, table.schema) as writer:
                writer.write_table(table, max_chunksize=BATCH_ROWS)

        executed = Executed(seconds, write, cpu_seconds=cpu)
        profile = json.loads(self.database.get_profiling_information())
        if "operator" in profile:
            executed.files_read = sum(map(files_read, profile["operator"]))
            executed.bytes_read = profile["io"]["total_bytes_read"]
            steps = ("planner", "optimizer", "physical_planner")
            executed.planning_seconds = sum(profile[step]["total_time"] for step in steps)
        return executed

    def cancel(self) -> None:
        self.database.interrupt()

    def close(self) -> None:
        self.database.close()


def files_read(operator: Json) -> int:
    own = int(operator["extra_info"].get("Total Files Read", 0))
    return own + sum(map(files_read, operator.get("children", [])))
