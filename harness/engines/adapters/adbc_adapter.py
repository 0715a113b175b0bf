"""Any database with an ADBC driver."""

import contextlib
import importlib
import re
import time
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar

import adbc_driver_manager as adbc
import pyarrow
from adapter import Connection, Executed, Json, Lost, Rows, Unsupported
from pyarrow import compute
from table_rows import read_rows

#: Once the rows flow, a driver's failure arrives through pyarrow.
FAILURES = (adbc.Error, pyarrow.ArrowException, OSError)
#: The most digits that Arrow's decimals hold.
DECIMAL_DIGITS = 76


class Adapter(Connection):
    #: All connections share it, because a driver can hold the tables in it.
    database: ClassVar[Any] = None

    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        by_level = split_options(options)
        with reaching():
            Adapter.database = Adapter.database or open_database(by_level["database"])
            self.connection = adbc.AdbcConnection(Adapter.database, **by_level["connection"])
        self.statement_options = by_level["statement"]
        # One serves all queries, because the drivers that are written in Go collect their garbage when one is closed.
        self.queries = self.new_statement()
        self.running: Any = None
        self.is_cancelled = False

    def new_statement(self) -> Any:
        statement = adbc.AdbcStatement(self.connection)
        statement.set_options(**self.statement_options)
        return statement

    @contextlib.contextmanager
    def cancellable(self, statement: Any) -> Iterator[Any]:
        self.running, self.is_cancelled = statement, False
        try:
            yield statement
        finally:
            self.running = None

    @contextlib.contextmanager
    def noticing_loss(self) -> Iterator[None]:
        """Drivers have no common code for a lost connection, so it is tried after each failure."""
        try:
            yield
        except FAILURES:
            if not self.is_cancelled:
                with reaching():
                    self.fetch("SELECT 1")
            raise

    def fetch(self, sql: str) -> tuple[pyarrow.Table, float]:
        with self.cancellable(self.queries) as statement:
            start = time.perf_counter()
            statement.set_sql_query(sql)
            try:
                stream, _ = statement.execute_query()
            except adbc.Error as error:
                # A driver can quote the whole statement before the cause, which would then be cut off.
                error.args = (str(error).replace(f" '{sql}'", ""),)
                raise
            return read_all(stream), time.perf_counter() - start

    def execute(self, sql: str) -> Rows:
        with self.noticing_loss():
            table, _ = self.fetch(sql)
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def measure(self, sql: str) -> Executed:
        with self.noticing_loss():
            fetched, seconds = self.fetch(sql)
        table = pyarrow.table(list(map(with_numbers, fetched.columns)), names=fetched.column_names)

        def write(output: BinaryIO) -> None:
            with pyarrow.ipc.new_stream(output, table.schema) as writer:
                writer.write_table(table)

        return Executed(seconds, write)

    def enter(self, schema: str) -> None:
        try:
            self.connection.set_options(**{adbc.ConnectionOptions.CURRENT_DB_SCHEMA.value: schema})
        except adbc.NotSupportedError as error:
            raise Unsupported("the driver cannot enter a schema: give your profile a `session.enter`") from error

    def load(self, request: Json, schema: str | None) -> None:
        rows = read_rows(request["table"], request["arrow_schema"])

        # A driver need not notice a cancel while it is sending.
        def batches() -> Iterator[pyarrow.RecordBatch]:
            for batch in rows:
                if self.is_cancelled:
                    raise RuntimeError("the load was cancelled")
                yield batch

        # Neither mode can replace a table.
        mode = adbc.INGEST_OPTION_MODE_APPEND if request["exists"] else adbc.INGEST_OPTION_MODE_CREATE
        target = {adbc.INGEST_OPTION_TARGET_TABLE: request["table"]["name"], adbc.INGEST_OPTION_MODE: mode}
        if schema:
            target[adbc.StatementOptions.INGEST_TARGET_DB_SCHEMA.value] = schema
        try:
            with self.noticing_loss(), self.new_statement() as statement, self.cancellable(statement):
                statement.set_options(**target)
                statement.bind_stream(pyarrow.RecordBatchReader.from_batches(rows.schema, batches()))
                statement.execute_update()
        except adbc.NotSupportedError as error:
            raise Unsupported(
                f"the driver cannot load it, so name a table of the server's in `tables`: {error}"
            ) from error

    def cancel(self) -> None:
        self.is_cancelled = True
        if statement := self.running:
            statement.cancel()

    def close(self) -> None:
        self.queries.close()
        self.connection.close()

    def version(self) -> str:
        codes = [adbc.AdbcInfoCode.VENDOR_NAME, adbc.AdbcInfoCode.VENDOR_VERSION]
        with contextlib.suppress(*FAILURES):
            values = read_all(self.connection.get_info(codes))["info_value"].to_pylist()
            return " ".join(filter(None, values)) or super().version()
        return super().version()


@contextlib.contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise Lost(f"cannot connect: {' '.join(str(error).split())}") from error


def split_options(options: Json) -> dict[str, dict[str, str]]:
    """An option is the database's, unless its name starts with `connection.` or `statement.`."""
    by_level: dict[str, dict[str, str]] = {"database": {}, "connection": {}, "statement": {}}
    for name, value in options.items():
        level, _, rest = name.partition(".")
        if level not in ("connection", "statement"):
            level, rest = "database", name
        by_level[level][rest] = str(value).lower() if isinstance(value, bool) else str(value)
    return by_level


def open_database(options: dict[str, str]) -> Any:
    if "driver" not in options:
        raise ValueError("the engine's `connection` needs a `driver`: a Python package, a manifest or a library")
    try:
        return adbc.AdbcDatabase(**options | {"driver": library(options["driver"])})
    except adbc.Error as error:
        if error.status_code == adbc.AdbcStatusCode.NOT_FOUND:
            remedy = "give the path of its library, or name a `python` that has its package and pyarrow"
            raise ValueError(f"cannot find the driver {options['driver']}: {remedy}") from error
        raise


def library(driver: str) -> str:
    """The library in the Python package `driver`. Any other name is left to the driver manager."""
    if re.fullmatch(r"adbc[-_]driver[-_]\w+", driver):
        with contextlib.suppress(ModuleNotFoundError, AttributeError):
            return str(importlib.import_module(driver.replace("-", "_"))._driver_path())
    return driver


def read_all(stream: Any) -> pyarrow.Table:
    with pyarrow.RecordBatchReader.from_stream(stream) as reader:
        return reader.read_all()


def with_numbers(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    """PostgreSQL's NUMERIC has no fixed scale, so it arrives as text, and would be compared as text."""
    is_list = pyarrow.types.is_list(column.type)
    values = compute.list_flatten(column) if is_list else column
    if getattr(values.type, "type_name", None) != "numeric":
        return column
    number = number_type(values.cast(pyarrow.string()))
    return column.cast(pyarrow.list_(number) if is_list else number)


def number_type(texts: pyarrow.ChunkedArray) -> pyarrow.DataType:
    if compute.any(compute.match_substring_regex(texts, "nan|inf", ignore_case=True)).as_py():
        return pyarrow.float64()
    fractions = compute.replace_substring_regex(texts, r"^[^.]*\.?", "")
    return pyarrow.decimal256(DECIMAL_DIGITS, compute.max(compute.utf8_length(fractions)).as_py() or 0)
