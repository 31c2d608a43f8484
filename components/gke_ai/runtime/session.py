"""One planner for each Google Cloud project in the running program."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import pulumi
from pulumi.runtime.settings import get_monitor

from gke_ai.args.base import Args
from gke_ai.args.blueprint import Blueprint
from gke_ai.args.public import GradioFrontendArgs
from gke_ai.planning.cost import estimate
from gke_ai.planning.findings import Finding, Findings
from gke_ai.planning.planner import Planner
from gke_ai.planning.recheck import changed_modes
from gke_ai.planning.scope import Scope
from gke_ai.programs.tpu_vm import MAX_SCRIPT_BYTES
from gke_ai.runtime.activation import Activation
from gke_ai.runtime.component import GoogleProject
from gke_ai.runtime.google import GoogleAccess, is_offline
from gke_ai.runtime.narrator import Narrator
from gke_ai.runtime.refusal import Refusal

A = TypeVar("A", bound=Args)

PLACEHOLDER_PROJECT = "your-project"
AUTH_PLUGIN = "gke-gcloud-auth-plugin"
SET_PROJECT = Finding("gcp:project", "It is not set. Run: pulumi config set gcp:project YOUR_PROJECT")


class Session:
    def __init__(self, google: GoogleAccess) -> None:
        scope = Scope(pulumi.get_project(), pulumi.get_stack(), google.project, google.region, date.today())
        self.planner = Planner(scope, google.observe, _read_script)
        self.plan = self.planner.plan
        self.scope = scope
        self.findings = Findings()
        self._asked: dict[tuple[str, str], tuple[Args, str]] = {}
        self._narrator = Narrator()
        self.google = google
        self.activation = Activation(google, self._check_skipped_quota)
        self._steps: list[Callable[[Planner], Findings]] = []
        """Every call to the planner so far, so that the stack can be planned again."""

    def check(self, blueprint: Blueprint, cluster: str, unreliable: Collection[str] = ()) -> Findings:
        clusters_before = len(self.plan.clusters)
        findings = self._run(lambda planner: planner.add(blueprint, cluster, unreliable))
        for section, entries in blueprint:
            if isinstance(entries, dict):
                self._asked |= {(section, name): (args, cluster) for name, args in entries.items()}
        for name, model in blueprint.models.items():
            if model.chat:
                self._asked["chats", f"{name}-chat"] = (model.chat, cluster)
        is_new_cluster = len(self.plan.clusters) > clusters_before
        if is_new_cluster:
            self._asked["cluster", cluster] = (self.plan.clusters[cluster].args, cluster)
        if is_new_cluster and not is_offline() and not shutil.which(AUTH_PLUGIN):
            findings.refuse("cluster", f"{AUTH_PLUGIN} is not on PATH. Run: gcloud components install {AUTH_PLUGIN}")
        return findings

    def ask(self, section: str, name: str, args: Args, cluster: str = "") -> None:
        """Plans one component, unless a preflight already has."""
        if earlier := self._asked.pop((section, name), None):
            planned, planned_cluster = earlier
            differing = [key for key, value in args if key != "chat" and getattr(planned, key, None) != value]
            if differing or cluster not in ("", planned_cluster):
                what = ", ".join(differing) or f"its cluster, which was {planned_cluster}"
                raise Refusal(
                    [Finding(f"{section}.{name}", f"It differs from what was planned under this name in {what}.")]
                )
            return
        if isinstance(args, GradioFrontendArgs):
            findings = self._run(lambda planner: planner.add_chat(name, args, cluster))
        else:
            sections: dict[str, Any] = {section: args if section == "cluster" else {name: args}}
            findings = self.check(Blueprint.model_construct(**sections), cluster)
            self._asked.pop((section, name), None)
        self.accept(findings)

    def accept(self, findings: Findings) -> None:
        """Raises on any error. Otherwise, under the engine, says what was decided and what it costs."""
        self.findings.extend(findings)
        if findings.errors:
            raise Refusal(findings.errors)
        if not is_offline():
            self._narrator.tell(findings, self.plan)

    def _run(self, step: Callable[[Planner], Findings]) -> Findings:
        self._steps.append(step)
        return step(self.planner)

    def _check_skipped_quota(self) -> bool:
        """Plans again if quota went unread because its APIs were off. Returns False if one still is."""
        if not self.google.quota_api_disabled:
            return True
        self.google.forget()
        planner, findings = Planner(self.scope, self.google.observe, _read_script), Findings()
        for step in self._steps:
            findings.extend(step(planner))
        if self.google.quota_api_disabled:
            return False
        if errors := findings.errors or changed_modes(self.plan, planner.plan):
            self.google.quota_api_disabled = True  # Every other component that asks must be refused too.
            stop = Finding("quota", "It could be read only once its APIs were on. Nothing billable has been added.")
            raise Refusal([*errors, stop])
        findings.notes = [Finding("quota", "The APIs now answer, and the stack fits its quota.")]
        self._narrator.tell(findings, self.plan)
        return True


@dataclass
class Program:
    """What gke-ai knows about the running program."""

    sessions: dict[object, Session] = field(default_factory=dict)
    access: dict[pulumi.ProviderResource | None, GoogleAccess] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    """What an offline plan had to put a placeholder for."""


# Tests run many programs in one process, and each has a monitor of its own.
_PROGRAMS: WeakKeyDictionary[object, Program] = WeakKeyDictionary()


def current_program() -> Program:
    return _PROGRAMS.setdefault(get_monitor(), Program())


def cost_summary() -> dict[str, Any]:
    """Dollars for all that has been planned so far, idle (`min`) and at full size (`max`). None means unknown."""
    return estimate(*(session.plan for session in current_program().sessions.values())).as_data()


def session_for(provider: pulumi.ProviderResource | None) -> Session:
    """Providers for the same project share a session, as they share its quota."""
    program = current_program()
    if provider not in program.access:
        program.access[provider] = GoogleAccess(provider)
    google = program.access[provider]
    key = google.project or provider
    if key not in program.sessions:
        program.sessions[key] = Session(google)
    return program.sessions[key]


def project_of(session: Session, provider: pulumi.ProviderResource | None) -> GoogleProject:
    project: pulumi.Input[str] = session.scope.project
    if not project and provider:
        project = pulumi.get(provider, "project")
    elif not project and is_offline():
        project = PLACEHOLDER_PROJECT
    elif not project:
        raise Refusal([SET_PROJECT])
    return GoogleProject(project, provider, session.scope.labels, session.activation.wait_for)


def linked(entry: type[A], args: Args, **links: object) -> A:
    """A component's arguments, with the names of what it links to, as a stack file would have them."""
    return cast(A, entry.model_construct(args.model_fields_set, **{**dict(args), **links}))


def _read_script(path: str) -> str:
    with Path(path).open(encoding="utf-8-sig") as file:
        return file.read(MAX_SCRIPT_BYTES + 1)
