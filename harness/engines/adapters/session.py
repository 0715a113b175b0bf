"""An opened engine: its connections, and the profile's statements that set them up."""

import contextlib
import threading
from collections.abc import Iterator

from adapter import Connection, Executed, Json, Lost, Unsupported


class Session:
    def __init__(self, connect: type[Connection], request: Json) -> None:
        self.connect = connect
        self.options: Json = request["connection"]
        self.settings: dict[str, str] = request["settings"]
        self.sql: Json = request["sql"]
        self.idle = [connect(self.options, self.settings)]
        self.turn = contextlib.nullcontext() if connect.shares_tables else threading.Lock()
        self.running: dict[int, Connection] = {}
        #: Held while `running` changes or is acted on, so that a cancel cannot hit a connection's next query.
        self.handover = threading.Lock()

    def open(self) -> Json:
        first = self.idle[0]
        for statement in self.sql["open"]:
            first.execute(statement)
        self.drop_absent_settings(first)
        self.prepare(first)
        version = first.execute(self.sql["version"])[0][0] if self.sql["version"] else first.version()
        in_effect = self.read_settings(first)
        shown = {name: in_effect[name.lower()] for name in self.sql["watched"] if name.lower() in in_effect}
        return {"engine_version": str(version), "settings": self.settings | shown}

    def drop_absent_settings(self, connection: Connection) -> None:
        """A version that lacks a setting behaves in one known way, and can be asked for only that."""
        doubtful = [name for name in self.sql["absent"] if name in self.settings]
        known = self.read_settings(connection) if doubtful else {}
        for name in doubtful:
            if name.lower() not in known:
                if self.settings.pop(name) != self.sql["absent"][name]:
                    raise Unsupported(f"this version of the engine has no setting {name}")
                self.sql["set"].pop(name, None)

    def read_settings(self, connection: Connection) -> dict[str, str]:
        rows = [row for query in self.sql["read"] for row in connection.execute(query)]
        # Hive answers with one column of `name=value`.
        pairs = [row if len(row) > 1 else str(row[0]).split("=", 1) for row in rows]
        return {str(pair[0]).lower(): str(pair[1]) for pair in pairs if len(pair) > 1 and pair[1] != "<undefined>"}

    def prepare(self, connection: Connection) -> None:
        self.enter(connection)
        for statement in self.sql["set"].values():
            connection.execute(statement)

    def enter(self, connection: Connection) -> None:
        for statement in self.sql["enter"]:
            connection.execute(statement)
        if self.sql["schema"] and not self.sql["enter"]:
            connection.enter(self.sql["schema"])

    def take_connection(self) -> Connection:
        with contextlib.suppress(IndexError):
            return self.idle.pop()
        connection = self.connect(self.options, self.settings)
        self.prepare(connection)
        return connection

    @contextlib.contextmanager
    def connection(self, request_id: int) -> Iterator[Connection]:
        with self.turn:
            connection = self.take_connection()
            self.running[request_id] = connection
            usable = True
            try:
                if self.sql["shared"]:
                    self.enter(connection)
                yield connection
            except Lost:
                usable = False
                raise
            finally:
                with self.handover:
                    del self.running[request_id]
                if usable:
                    self.idle.append(connection)

    def register(self, request_id: int, statements: list[str]) -> Json:
        with self.connection(request_id) as connection:
            for statement in statements:
                connection.execute(statement)
        return {}

    def load(self, request: Json) -> Json:
        with self.connection(request["id"]) as connection:
            connection.load(request, self.sql["schema"])
        return self.register(request["id"], request["statements"])

    def query(self, request_id: int, sql: str) -> Executed:
        with self.connection(request_id) as connection:
            return connection.measure(sql)

    def explain(self, request_id: int, sql: str) -> str:
        if not self.sql["explain"]:
            raise Unsupported("the engine's profile has no `explain`")
        with self.connection(request_id) as connection:
            return "\n".join(str(row[-1]) for row in connection.execute(f"{self.sql['explain']} {sql}"))

    def cancel(self, request_id: int) -> None:
        with self.handover:
            if connection := self.running.get(request_id):
                connection.cancel()

    def close(self) -> None:
        try:
            self.clean_up()
        except Lost:
            # A server ends connections that have long been idle, and may well take a new one.
            self.idle.clear()
            with contextlib.suppress(Lost):
                self.clean_up()
        for connection in self.idle:
            connection.close()

    def clean_up(self) -> None:
        with self.connection(-1) as connection:
            for statement in self.sql["unregister"]:
                # The table may never have been registered. If it is still there, its schema cannot be dropped.
                with contextlib.suppress(Exception):
                    connection.execute(statement)
            for statement in self.sql["close"]:
                connection.execute(statement)
