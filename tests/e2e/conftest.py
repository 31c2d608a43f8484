import os

import pytest

from tests.e2e import needs
from tests.rig.engine import Rig


@pytest.fixture(scope="session")
def rig():
    if problems := needs.missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(" ".join(problems))
    with Rig() as rig:
        yield rig


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows the end of each container's log."""
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        report.sections.append(("Containers", cluster.logs()))
    return report
