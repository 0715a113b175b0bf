"""Reading and running a page of the manual.

Each line of an `sh` block is a command, which must succeed unless it ends in `# exit status N`. A block whose first line
is a comment with a file's name is saved as that file. A `text` block shows output.
"""

import functools
import os
import re
import shlex
import subprocess
import time

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

# What runs in place of the commands that need the clone. Every other one runs as it is written.
STAND_INS = {
    "cargo run --release -- run": "layoutbench run",  # The tests' script has built that binary.
    "cargo test": "echo 'left to .ci/run'",
}


@functools.cache
def tokens(page):
    """Blocks, and the inline tokens within them."""
    blocks = MarkdownIt().enable("table").use(anchors_plugin, max_level=6).parse(page.read_text())
    return [token for block in blocks for token in [block, *(block.children or [])]]


def fences(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and (token.info in languages or not languages)]


def lines(fence):
    return [line for line in fence.content.replace("\\\n", " ").splitlines() if line.strip()]


def without_comment(line):
    return shlex.join(shlex.split(line, comments=True))


def run_page(page, binary, tmp_path):
    """Runs the commands in order, from an empty folder."""
    folder, programs = tmp_path / "empty", tmp_path / "bin"
    folder.mkdir()
    programs.mkdir()
    (programs / "layoutbench").symlink_to(binary.resolve())
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    assert fences(page, "sh")

    for fence in fences(page):
        if fence.info == "text":
            continue
        if fence.info != "sh":
            name = re.match(r"(?:#|--) ([\w/-]+\.\w+)\n", fence.content)
            assert name, f"line {fence.map[0] + 1} starts neither commands nor a named file"
            (folder / name[1]).parent.mkdir(exist_ok=True)
            (folder / name[1]).write_text(fence.content)
            continue
        for line in lines(fence):
            command = STAND_INS.get(without_comment(line), line)
            status, start = re.search(r"# exit status (\d)$", line), time.monotonic()
            print(f"$ {line}", flush=True)
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], cwd=folder, env=env, check=False)
            print(f"took {time.monotonic() - start:.1f} s")
            assert done.returncode == (int(status[1]) if status else 0), line
