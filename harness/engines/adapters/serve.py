"""The protocol's loop, which all adapters share: `python serve.py NAME` serves NAME_adapter.py."""

import contextlib
import importlib
import json
import os
import queue
import sys
import tempfile
import threading
import time
from typing import BinaryIO, TextIO

from adapter import Ended, Json, Unsupported
from session import Session

VERSION = 1
#: A cancel that overtakes its query finds nothing to stop, so it is repeated.
CANCEL_INTERVAL = 0.2
#: How long cancelled statements get to end before the clean-up starts anyway.
CLOSING_PATIENCE = 5.0


class Server:
    def __init__(self, adapter: str, output: BinaryIO) -> None:
        self.adapter = adapter
        self.output = output
        self.writing = threading.Lock()
        self.session: Session | None = None
        self.last_words: str | None = None
        self.workers: dict[int, threading.Thread] = {}
        #: Lines of input, then None when it is time to end.
        self.inbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read(self, requests: TextIO) -> None:
        for line in requests:
            self.inbox.put(line)
        self.inbox.put(None)

    def run(self) -> None:
        while line := self.inbox.get():
            request = json.loads(line)
            self.workers = {key: worker for key, worker in self.workers.items() if worker.is_alive()}
            if request["op"] == "cancel":
                self.start_cancel(request["target"])
            elif request["op"] == "open":
                self.respond(request)
            else:
                self.workers[request["id"]] = threading.Thread(target=self.respond, args=[request], daemon=True)
                self.workers[request["id"]].start()
        for cancel in [self.start_cancel(target) for target in self.workers]:
            cancel.join(CLOSING_PATIENCE)
        if self.session and not self.last_words:
            self.session.close()

    def start_cancel(self, target: int) -> threading.Thread:
        worker = self.workers.get(target)

        def insist() -> None:
            while self.session and worker and worker.is_alive():
                # The statement may be ending by itself, or its server be gone.
                with contextlib.suppress(Exception):
                    self.session.cancel(target)
                worker.join(CANCEL_INTERVAL)

        thread = threading.Thread(target=insist, daemon=True)
        thread.start()
        return thread

    def respond(self, request: Json) -> None:
        try:
            outcome = self.handle(request)
        except Exception as error:  # noqa: BLE001 - whatever a client raises is the response
            if isinstance(error, Ended):
                self.last_words = summary(error)
                self.inbox.put(None)
                return
            kind = "unsupported" if isinstance(error, Unsupported) else "error"
            outcome = {"failed": {"kind": kind, "message": summary(error)}}
        try:
            self.write({"version": VERSION, "id": request["id"]} | outcome)
        except BrokenPipeError:
            # The harness has gone, and the end of its input starts the clean-up.
            pass
        except Exception as error:  # noqa: BLE001 - nothing can follow half a response
            self.last_words = f"cannot send a result: {summary(error)}"
            self.inbox.put(None)

    def write(self, response: Json) -> None:
        result = response.get("executed", {}).get("result")
        if callable(result):
            response["executed"]["result"] = {"arrow_stream": {}}
        line = json.dumps(response).encode()
        with self.writing:
            self.output.writelines([line, b"\n"])
            if callable(result):
                result(self.output)
                self.output.write(b"\n")
            self.output.flush()

    def handle(self, request: Json) -> Json:
        if request["version"] != VERSION:
            raise ValueError(
                f"the request has protocol version {request['version']}, and this adapter speaks {VERSION}"
            )
        if request["op"] == "open":
            self.session = Session(importlib.import_module(f"{self.adapter}_adapter").Adapter, request)
            return {"opened": self.session.open()}
        if not self.session:
            raise ValueError("the first request must be `open`")
        match request["op"]:
            case "register":
                return {"registered": self.session.register(request["id"], request["statements"])}
            case "load":
                return {"registered": self.session.load(request)}
            case "query":
                return {"executed": vars(self.session.query(request["id"], request["sql"]))}
            case "explain":
                return {"plan": self.session.explain(request["id"], request["sql"])}
            case other:
                raise Unsupported(f"this adapter has no operation `{other}`")


def summary(error: Exception) -> str:
    """The error's message, without the Java stack trace that servers append."""
    lines = [line for line in str(error).splitlines() if not line.lstrip().startswith(("at ", "... "))]
    return "\n".join(lines[:20]).strip() or type(error).__name__


def take_standard_streams() -> tuple[TextIO, BinaryIO]:
    """Keeps the protocol's pipes from the engine's libraries and children, which print and read as they please."""
    requests, responses = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, responses


def main() -> None:
    requests, responses = take_standard_streams()
    # Timestamps must not depend on where the benchmark runs.
    os.environ["TZ"] = "UTC"
    time.tzset()
    server = Server(sys.argv[1], responses)
    # Engines leave spill files, histories and warehouses in the current folder.
    with tempfile.TemporaryDirectory(prefix="layoutbench-") as scratch:
        os.chdir(scratch)
        threading.Thread(target=server.read, args=[requests], daemon=True).start()
        server.run()
    if server.last_words:
        print(server.last_words, file=sys.stderr, flush=True)
    # A client's threads must not keep the process alive.
    os._exit(1 if server.last_words else 0)


if __name__ == "__main__":
    main()
