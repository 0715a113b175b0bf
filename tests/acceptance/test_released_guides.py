"""The README and the guides of release 0.1 run as written, and the run that it published still opens."""

import json
import subprocess

import pytest
from engine_fixtures import ROOT
from packages import RELEASE
from pages import run_page

GUIDES = ["choose-engine-and-format", "fix-small-files", "gate-a-pull-request", "plan-for-growth"]


def released(path, folder):
    """Copies a file of the release into `folder`."""
    copy = folder / path.rpartition("/")[2]
    copy.write_bytes(subprocess.check_output(["git", "show", f"{RELEASE}:{path}"], cwd=ROOT))
    return copy


@pytest.mark.parametrize("path", ["README.md", *(f"docs/guides/{name}.md" for name in GUIDES)])
def test_a_released_page_runs_as_written(path, binary, tmp_path):
    run_page(released(path, tmp_path), binary, tmp_path)


def test_the_released_study_gives_the_figures_that_it_published(layoutbench, tmp_path):
    for name in ["run.json", "samples.jsonl"]:
        released(f"reports/scale-10/{name}", tmp_path)
    published = json.loads(released("reports/scale-10/summary.json", tmp_path).read_text())

    summary = json.loads(layoutbench("report", tmp_path, "--json").stdout)
    assert summary["format_version"] == published["format_version"]
    for cell, then in zip(summary["cells"], published["cells"], strict=True):
        assert {key: cell[key] for key in then} == pytest.approx(then)
