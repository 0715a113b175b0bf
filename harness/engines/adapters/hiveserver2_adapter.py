"""Hive, Impala and Spark's Thrift server, through Impyla."""

import contextlib
import logging
import re
import time
from collections.abc import Iterator
from typing import Any

from adapter import Connection, Executed, Json, Lost, Rows, Unsupported, text_result
from impala import dbapi, error, hiveserver2
from thrift.transport.TTransport import TTransportException

# Both log each failure with its stack, and then raise it.
for library in ("impala", "thrift"):
    logging.getLogger(library).setLevel(logging.CRITICAL)

BROKEN = (TTransportException, OSError, error.HttpError)
UNFINISHED = ("INITIALIZED_STATE", "PENDING_STATE", "RUNNING_STATE")
#: Hive writes a query's log in the background. This is how long its last line may take, in seconds.
LOG_PATIENCE = 2.0


class Adapter(Connection):
    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        self.options = dict(options)
        self.has_profiles = self.options.pop("runtime_profiles", False)
        self.logs_counters = settings.get("hive.tez.exec.print.summary", "").lower() == "true"
        self.server = f"the server at {options['host']}:{options['port']}"
        with self.reaching():
            self.connection, self.cursor = self.connect()
        self.refuse_idle_settings(settings)

    def refuse_idle_settings(self, settings: dict[str, str]) -> None:
        """Hive accepts a request for LLAP or for containers even where it has none."""
        mode = settings.get("hive.execution.mode", "").lower()
        if mode == "llap" and not self.setting("hive.llap.daemon.service.hosts", settings):
            raise Unsupported("the server has no LLAP daemons: its hive.llap.daemon.service.hosts is not set")
        needs_containers = mode == "container" or "hive.tez.container.size" in settings
        if needs_containers and self.setting("tez.local.mode", settings).lower() == "true":
            raise Unsupported("the server has no containers: it runs Tez in its own process (tez.local.mode)")

    def setting(self, name: str, settings: dict[str, str]) -> str:
        """The value that Hive will use, or nothing. It answers `name=value` or `name is undefined`."""
        if name in settings:
            return settings[name]
        return str(self.execute(f"SET {name}")[0][0]).partition("=")[2]

    def connect(self) -> tuple[Any, Any]:
        connection = dbapi.connect(**self.options)
        # Otherwise fetching the last row also fetches the log and closes the query, inside the measured time.
        return connection, connection.cursor(user=self.options.get("user"), close_finished_queries=False)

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
            self.cursor.close_operation()
            return rows

    def measure(self, sql: str) -> Executed:
        with self.reaching():
            start = time.perf_counter()
            self.submit(sql)
            rows = self.cursor.fetchall()
            executed = Executed(time.perf_counter() - start, text_result(self.cursor.description, rows))
            if self.logs_counters:
                log = self.read_log()
                executed.files_read = sum_counters(log, r"INPUT_FILES_\w+")
                executed.bytes_read = sum_counters(log, r"[A-Z0-9]+_BYTES_READ")
            # Unlike `close_operation`, this keeps the handle, by which Impala finds the finished profile.
            self.cursor._close_finished_operation()
        # In Impala's profile: `- TotalBytesRead: 1.00 KB (1024)`.
        if self.has_profiles and (found := re.search(r"- TotalBytesRead: .*\((\d+)\)", self.cursor.get_profile())):
            executed.bytes_read = int(found[1])
        return executed

    def read_log(self) -> str:
        """Hive's log of the finished query, or nothing if the server does not give all of it."""
        log, deadline = "", time.monotonic() + LOG_PATIENCE
        # A server that keeps no logs refuses the request or sends no line, and is not asked again.
        with contextlib.suppress(error.HiveServer2Error):
            while time.monotonic() < deadline:
                if lines := self.cursor.get_log():
                    log += f"{lines}\n"
                elif "Completed executing command" in log:
                    return log
                else:
                    time.sleep(0.01)
        self.logs_counters = bool(log)
        return ""

    def cancel(self) -> None:
        # This connection is waiting for the statement, and Thrift allows one call at a time.
        handle = self.cursor._last_operation.handle
        connection, cursor = self.connect()
        with contextlib.closing(connection), cursor:
            hiveserver2.Operation(cursor.session, handle).cancel()

    def close(self) -> None:
        with contextlib.suppress(*BROKEN), contextlib.closing(self.connection):
            self.cursor.close()


def sum_counters(log: str, name: str) -> int | None:
    """Adds up the counters of Tez whose names match, from lines such as `INFO  :    INPUT_FILES_Map_1: 31`."""
    values = re.findall(rf"^.*INFO.*:    {name}: (\d+)$", log, re.MULTILINE)
    return sum(map(int, values)) if values else None
