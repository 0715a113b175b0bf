"""Hive, Impala and Spark's Thrift server, through Impyla."""

import contextlib
import logging
import re
import time
from collections.abc import Iterator
from typing import Any

from adapter import Connection, Executed, Json, Lost, Rows, text_result
from impala import dbapi, error, hiveserver2
from thrift.transport.TTransport import TTransportException

# Both log each failure with its stack, and then raise it.
for library in ("impala", "thrift"):
    logging.getLogger(library).setLevel(logging.CRITICAL)

BROKEN = (TTransportException, OSError, error.HttpError)
UNFINISHED = ("INITIALIZED_STATE", "PENDING_STATE", "RUNNING_STATE")


class Adapter(Connection):
    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        self.options = dict(options)
        self.has_profiles = self.options.pop("runtime_profiles", False)
        self.server = f"the server at {options['host']}:{options['port']}"
        with self.reaching():
            self.connection, self.cursor = self.connect()

    def connect(self) -> tuple[Any, Any]:
        connection = dbapi.connect(**self.options)
        return connection, connection.cursor(user=self.options.get("user"))

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except BROKEN as cause:
            if re.search(r"Bad status: 3|HTTP code 40[13]", str(cause)):
                raise Lost(f"{self.server} refused the login: check the user and the credentials") from cause
            raise Lost(f"cannot reach {self.server}: {cause}") from cause

    def submit(self, sql: str) -> None:
        start = time.perf_counter()
        self.cursor.execute_async(sql)
        # Impyla's own wait would round a query's time up by as much as a tenth of a second.
        while (state := self.cursor.status()) in UNFINISHED:
            time.sleep(max(0.001, (time.perf_counter() - start) / 200))
        self.cursor._wait_to_finish()
        # To Impyla, a statement that somebody has stopped is a success.
        if state != "FINISHED_STATE":
            raise error.OperationalError(f"the server stopped the statement ({state})")

    def execute(self, sql: str) -> Rows:
        with self.reaching():
            self.submit(sql)
            # For a statement without rows, Spark announces a column `Result` and then sends none.
            has_rows = self.cursor.has_result_set and [column[0] for column in self.cursor.description] != ["Result"]
            rows: Rows = self.cursor.fetchall() if has_rows else []
            return rows

    def measure(self, sql: str) -> Executed:
        with self.reaching():
            start = time.perf_counter()
            self.submit(sql)
            rows = self.cursor.fetchall()
            executed = Executed(time.perf_counter() - start, text_result(self.cursor.description, rows))
        # In Impala's profile: `- TotalBytesRead: 1.00 KB (1024)`.
        if self.has_profiles and (found := re.search(r"- TotalBytesRead: .*\((\d+)\)", self.cursor.get_profile())):
            executed.bytes_read = int(found[1])
        return executed

    def cancel(self) -> None:
        # This connection is waiting for the statement, and Thrift allows one call at a time.
        handle = self.cursor._last_operation.handle
        connection, cursor = self.connect()
        with contextlib.closing(connection), cursor:
            hiveserver2.Operation(cursor.session, handle).cancel()

    def close(self) -> None:
        with contextlib.suppress(*BROKEN), contextlib.closing(self.connection):
            self.cursor.close()
