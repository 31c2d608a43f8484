"""Whatever release 0.1.0 documented still plans."""

import re
import subprocess
import sys

import pytest
import yaml

from gke_ai import testing
from tests import release
from tests.stack import plan_config

PAGES = release.read("README.md") | release.read("docs/*.md")


def examples(language):
    return [
        pytest.param(code, id=f"{page}-{index}")
        for page, text in PAGES.items()
        for index, code in enumerate(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))
        if "tests.rig" not in code
    ]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return release.check_out(tmp_path_factory.mktemp("release"))


@pytest.mark.parametrize("code", examples("yaml"))
def test_its_stack_files_in_the_docs(code, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    report = plan_config(yaml.safe_load(code)["config"])
    assert report.errors == {} and report.resources


@pytest.mark.parametrize("code", examples("python"))
def test_its_programs_in_the_docs(code):
    report = testing.plan(lambda: exec(code, {}))
    assert report.errors == {} and report.resources


@pytest.mark.parametrize("stack", ["dev", "prod", "gpu-sharing", "training"])
def test_its_own_program_on_todays_library(checkout, stack):
    """In a process of its own, since this one has today's `stacks` loaded."""
    code = f"from gke_ai.testing import *; r = plan_folder('.', {stack!r}); assert r.ok and r.resources, r.errors"
    done = subprocess.run([sys.executable, "-c", code], cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_its_example_project_passes_its_own_tests(checkout):
    command = [sys.executable, "-m", "pytest"]
    done = subprocess.run(command, cwd=checkout / "examples" / "consumer", capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
