"""What an adapter implements, and the types that it works with."""

import datetime
import decimal
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

Json = dict[str, Any]
Rows = Sequence[Sequence[Any]]
#: Writes a result to a file as an Arrow IPC stream.
ArrowWriter = Callable[[BinaryIO], object]


class Unsupported(Exception):
    """The engine cannot do this at all."""


class Lost(Exception):
    """The connection to a server is gone. The next request makes a new one."""


class Ended(Exception):
    """A child that held the tables has ended. The adapter ends too, so that the harness starts both again."""


@dataclass
class Executed:
    """The protocol's `executed`. A counter that the engine cannot give stays None."""

    seconds: float
    result: Json | ArrowWriter
    planning_seconds: float | None = None
    files_read: int | None = None
    bytes_read: int | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None


class Connection(ABC):
    """A session with the engine. It runs one statement at a time; overlapping queries get a connection each."""

    #: False if a second connection would not see the first one's tables. Queries then take turns.
    shares_tables = True

    @abstractmethod
    def __init__(self, options: Json, settings: dict[str, str]) -> None:
        """Connects. The profile's statements apply `settings`, unless the client can take them only here."""

    @abstractmethod
    def execute(self, sql: str) -> Rows:
        """Runs a statement that is not measured."""

    @abstractmethod
    def measure(self, sql: str) -> Executed:
        """Runs a query, timed from submitting it to its last row."""

    @abstractmethod
    def cancel(self) -> None:
        """Makes the running statement fail. Another thread calls this, and again until the statement has ended."""

    @abstractmethod
    def close(self) -> None:
        """Ends the session."""

    def enter(self, schema: str) -> None:
        """Makes `schema` the current one, for a profile that has no statement for it."""
        raise Unsupported("this adapter enters a schema only by the profile's `session.enter`")

    def load(self, request: Json, schema: str | None) -> None:
        """Copies the rows of the protocol's `load` into a table of `schema`."""
        raise Unsupported("this adapter cannot load rows")

    def version(self) -> str:
        """The engine's version, for a profile that has no query for it."""
        return "unknown"


def text_result(columns: Iterable[Sequence[Any]], rows: Rows) -> Json:
    """Each of `columns` starts with a name and the name of an SQL type, as in a DB-API description."""
    return {
        "text": {
            "columns": [{"name": column[0], "type": _text_type(column[1])} for column in columns],
            "rows": [[_text(value) for value in row] for row in rows],
        }
    }


_TEXT_TYPES = {
    "boolean": r"bool(ean)?$|bit$",
    "exact": r"(tiny|small|big)?int(eger)?$|u?int\d+$|decimal|numeric",
    "float": r"float|double|real",
    "date": r"date(32)?$",
    "timestamp": r"timestamp",
}


def _text_type(sql_type: str) -> str:
    return next((name for name, pattern in _TEXT_TYPES.items() if re.match(pattern, sql_type.lower())), "text")


def _text(value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return str(value).lower()
        case decimal.Decimal():
            return format(value, "f")
        case bytes() | bytearray():
            return value.hex()
        case datetime.datetime() if value.tzinfo:
            return str(value.astimezone(datetime.timezone.utc).replace(tzinfo=None))
        case list() | tuple() | dict():
            return json.dumps(_nested(value), ensure_ascii=False, separators=(",", ":"))
        case _:
            return str(value)


def _nested(value: object) -> object:
    match value:
        case list() | tuple():
            return [_nested(item) for item in value]
        case dict():
            return {_text(key): _nested(value[key]) for key in sorted(value, key=str)}
        case int():
            return value
        case _:
            return _text(value)
