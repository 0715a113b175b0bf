"""Making the release's packages, and installing them as docs/install.md says."""

import subprocess
import sys

from engine_fixtures import ROOT

# The commit of the last release.
RELEASE = "beceb77"


def make_packages(folder):
    """Packs the binary under test."""
    subprocess.run([ROOT / "scripts/release", folder], check=True)
    return folder


def from_archive(packages, folder):
    """Gives the program, and the folder of its manual."""
    [archive] = packages.glob("*.tar.gz")
    folder.mkdir()
    subprocess.run(["tar", "-xzf", archive, "-C", folder, "--strip-components", "1"], check=True)
    return folder / "layoutbench", folder


def from_wheel(packages, folder):
    """Gives the program in a fresh virtual environment, and the folder of its manual."""
    [wheel] = packages.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    return folder / "bin/layoutbench", folder / "share/doc/layoutbench"
