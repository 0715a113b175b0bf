"""Each way to install gives a program that runs the quickstart outside the checkout."""

import json
import os
import shutil
import subprocess
import time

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


def test_cargo_installs_the_last_commit_from_a_git_url(binary, tmp_path):
    """scripts/acceptance sets CARGO_TARGET_DIR, so this reuses what it can of the tested binary's build."""
    source = ["--git", ROOT.resolve().as_uri(), "layoutbench", "--features", "kafka"]
    # In a shared target folder, cargo replaces the binary that the other checks test.
    kept = shutil.copy2(binary, binary.with_suffix(".kept"))
    try:
        subprocess.run(["cargo", "install", "--locked", *source, "--root", "installed"], cwd=tmp_path, check=True)
    finally:
        os.replace(kept, binary)
    check_quickstart(tmp_path / "installed/bin/layoutbench", tmp_path)
