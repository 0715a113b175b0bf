"""The archive and the wheel of the binary under test. tests/acceptance runs the whole quickstart from each."""

import json
import subprocess

import pytest
from packages import from_archive, from_wheel, make_packages


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return make_packages(tmp_path_factory.mktemp("dist"))


@pytest.mark.parametrize("install", [from_archive, from_wheel])
def test_a_package_works_outside_the_checkout(install, packages, layoutbench, tmp_path):
    program, manual = install(packages, tmp_path / "installed")

    def output(*args):
        return subprocess.check_output([program, *args], cwd=tmp_path, text=True)

    assert output("--version") == layoutbench("--version").stdout
    assert all((manual / name).is_file() for name in ["LICENSE", "README.md", "CHANGELOG.md", "docs/install.md"])
    (tmp_path / "w.yaml").write_text("dataset: events\nscale: 0.001\nqueries: [events/q01]\nruns: 1\n")
    assert [cell["outcome"] for cell in json.loads(output("run", "w.yaml", "--json"))["cells"]] == ["completed"]

    # A binary without Kafka says so before it looks for the dataset.
    replay = [program, "replay", "no-such-dataset", "--brokers", "unused", "--topic", "t"]
    assert "no-such-dataset" in subprocess.run(replay, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
