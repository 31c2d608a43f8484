"""Test your own program with the mocks that `gke-ai plan` uses."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gke_ai.offline.mocks import Mocks
from gke_ai.offline.project import StackConfig, plan_project
from gke_ai.offline.report import Report
from gke_ai.offline.runner import run_offline
from gke_ai.planning.cloud_state import CloudState
from gke_ai.planning.quota.limits import Quotas
from gke_ai.runtime.pulumi_internals import COMPUTED, SECRET, Resource

__all__ = ["COMPUTED", "SECRET", "Mocks", "Report", "Resource", "plan", "plan_folder"]


def plan(
    program: Callable[[], object],
    config: Mapping[str, object] | None = None,
    *,
    project: str = "project",
    stack: str = "test",
    quota: Iterable[object] = (),
    mocks: type[Mocks] = Mocks,
) -> Report:
    """Run a function as a Pulumi program, offline.

    :param program: The function. It takes no arguments.
    :param config: What a stack file would have under `config`.
    :param project: The Pulumi project's name.
    :param stack: The stack's name.
    :param quota: Google's quota replies as decoded JSON, as for `--quota`.
    :param mocks: A subclass of Mocks, to answer your own invokes.
    """
    settings = StackConfig.of(project, config or {})
    cloud = CloudState(Quotas.from_replies(quota))
    return run_offline(program, project, stack, settings.values, settings.secret_keys, cloud, mocks())


def plan_folder(
    folder: str | Path, stack: str | None = None, *, quota: Iterable[object] = (), mocks: type[Mocks] = Mocks
) -> Report:
    """Run a Pulumi project offline.

    :param folder: The project's folder.
    :param stack: The stack whose file to use. Defaults to the only one, or dev.
    :param quota: As for `plan`.
    :param mocks: As for `plan`.
    """
    return plan_project(Path(folder), stack, CloudState(Quotas.from_replies(quota)), mocks())
