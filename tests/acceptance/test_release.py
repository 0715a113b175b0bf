"""Each way to install gives a program that runs the quickstart outside the checkout."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from engine_fixtures import ROOT
from packages import from_archive, from_wheel, make_packages


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return make_packages(tmp_path_factory.mktemp("dist"))


def check_quickstart(program, folder):
    summary = json.loads(subprocess.check_output([program, "run", "--json"], cwd=folder))
    assert (summary["workload"], summary["finished"]) == ("quickstart", True)
    assert {cell["outcome"] for cell in summary["cells"]} == {"completed"}
    assert list(folder.glob("reports/*/report.html"))


@pytest.mark.parametrize("install", [from_archive, from_wheel])
def test_a_package_installs_in_seconds(install, packages, binary, tmp_path):
    start = time.monotonic()
    program, _ = install(packages, tmp_path / "installed")
    seconds, size = time.monotonic() - start, program.stat().st_size
    print(f"\n{install.__name__}: {size / 1e6:.0f} MB in {seconds:.1f} s")
    assert seconds < 30
    assert size < binary.stat().st_size
    check_quickstart(program, tmp_path)


def test_cargo_installs_the_last_commit_from_a_git_url(tmp_path, monkeypatch):
    """It starts from a copy of the built dependencies, which saves a quarter of an hour."""
    built, target = Path(os.environ["CARGO_TARGET_DIR"]), tmp_path / "target"
    if (built / "release").exists():
        shutil.copytree(built / "release", target / "release", symlinks=True)
    monkeypatch.setenv("CARGO_TARGET_DIR", str(target))
    # Cargo never looks for changes in a git source, and would install our crates as they were last built.
    subprocess.run(["cargo", "clean", "--release", "--workspace"], cwd=ROOT, check=True)
    assert not list(target.glob("release/deps/liblayoutbench*.rlib"))

    source = ["--git", ROOT.resolve().as_uri(), "layoutbench", "--features", "kafka"]
    subprocess.run(["cargo", "install", "--locked", *source, "--root", "installed"], cwd=tmp_path, check=True)
    shutil.rmtree(target)
    check_quickstart(tmp_path / "installed/bin/layoutbench", tmp_path)
