"""Measuring, for the acceptance checks."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

# A child starts out with its parent's peak memory, so a small process stands between pytest and the command.
STOPWATCH = """
import os, resource, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[2]), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[3], sys.argv[3:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - start, usage.ru_maxrss * 1024, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    stdout: str


@pytest.fixture(scope="session")
def measure():
    """Runs a command that must succeed, and gives its time and peak memory."""

    def run(*command, open_files=1024, statuses=(0,)):
        # Or this command would pay for writing the last one's files to disk.
        os.sync()
        with tempfile.NamedTemporaryFile("r") as figures:
            timed = [sys.executable, "-S", "-c", STOPWATCH, figures.name, *map(str, [open_files, *command])]
            done = subprocess.run(timed, capture_output=True, text=True, check=False)
            assert done.returncode in statuses, done.stdout + done.stderr
            seconds, peak_bytes = figures.read().split()
            return Measured(float(seconds), int(peak_bytes), done.stdout)

    return run


@pytest.fixture(scope="session")
def twice(measure):
    """Measures a command that may write `out`, and gives its second run.

    On a virtual machine, whichever tool goes first pays for memory that the host has taken back.
    """

    def run(out, *command, **options):
        measure(*command, **options)
        if out.exists():
            out.rename(tempfile.mkdtemp(dir=out.parent) + "/first")
        return measure(*command, **options)

    return run


@pytest.fixture(scope="session")
def input_cache(tmp_path_factory):
    """Where inputs are made. INPUT_CACHE names a folder that keeps them between runs."""
    return Path(os.environ.get("INPUT_CACHE") or tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def small_files(shared, input_cache):
    """Gives a table of small files, not to be changed."""

    def table(format, files, rows):
        folder = input_cache / f"{format}-{files}x{rows}"
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            command = [sys.executable, shared / "peers/small_files.py", draft, files, rows, "--format", format]
            subprocess.run(list(map(str, command)), check=True)
            draft.rename(folder)
        return folder

    return table
