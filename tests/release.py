"""Release 0.1.0, taken from this repository's history."""

import io
import subprocess
import tarfile
from functools import cache
from pathlib import Path

COMMIT = "212a5e8"


@cache
def _archive():
    done = subprocess.run(["git", "archive", COMMIT], cwd=Path(__file__).parents[1], capture_output=True)
    assert done.returncode == 0, f"Release 0.1.0 is not in this clone. Run: git fetch --unshallow\n{done.stderr}"
    return done.stdout


def check_out(folder):
    with tarfile.open(fileobj=io.BytesIO(_archive())) as archive:
        archive.extractall(folder, filter="data")
    return folder


def read(pattern):
    """The text of each file that matches, by its path."""
    with tarfile.open(fileobj=io.BytesIO(_archive())) as archive:
        files = [member for member in archive if member.isfile() and Path("/", member.name).match(f"/{pattern}")]
        return {file.name: archive.extractfile(file).read().decode() for file in files}
