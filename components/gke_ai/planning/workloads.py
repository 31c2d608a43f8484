"""Plans Deployments and Jobs on accelerator pools."""

from dataclasses import dataclass

from gke_ai.args.blueprint import Entry, WorkloadEntry
from gke_ai.args.workloads import ContainerArgs
from gke_ai.planning.draft import Draft
from gke_ai.planning.findings import Findings
from gke_ai.planning.identity import check_linked_identity
from gke_ai.planning.names import check_name, reserve_workload
from gke_ai.planning.plan import Record
from gke_ai.planning.pools.pool import linked_pool
from gke_ai.planning.scheduling.nodes import PodResources
from gke_ai.planning.scheduling.pod_group import PodGroup


@dataclass(frozen=True, kw_only=True)
class Workload(Record):
    """A user's own container on a pool."""

    pods: PodGroup


def plan_workload(draft: Draft, entry: Entry[WorkloadEntry]) -> None:
    """Plan one workload. If its pool is wrong, its other errors are still reported."""
    args, path, findings = entry.args, entry.path, draft.findings
    is_job = args.kind == "job"
    check_name(draft, entry)
    reserve_workload(draft, entry, "-workers")
    check_linked_identity(draft, args.identity, path)
    check_environment(args, path, findings)
    if is_job and args.replicas == 0:
        findings.error(f"{path}.replicas", "A Job of no pods does nothing. Use 1 or more, or remove the workload.")
    if args.max_hours and not is_job:
        findings.error(f"{path}.max_hours", "A Deployment has no deadline. Set kind to job, or remove this key.")
    if not (pool := linked_pool(draft, args.pool, path)) or not pool.hardware:
        return

    replicas = pool.hosts if args.replicas is None else args.replicas
    if pool.hosts > 1 and replicas not in (0, pool.hosts):
        findings.error(
            f"{path}.replicas",
            f"{pool.hardware} runs one pod on each of its {pool.hosts} hosts, not {replicas}. Remove this key.",
        )
        replicas = pool.hosts
    devices = pool.hardware.request(args.gpus, path, findings)
    pods = PodGroup(
        name=entry.name,
        path=path,
        pool=pool.name,
        pod=PodResources.of(args.cpu, args.memory, args.ephemeral_storage, devices),
        replicas=replicas,
        min_replicas=0 if is_job else replicas,
        is_job=is_job,
        deadline_hours=args.max_hours or 0,
    )
    draft.pod_groups.append(pods)
    draft.put(Workload(name=entry.name, path=path, pods=pods))


def check_environment(args: ContainerArgs, path: str, findings: Findings) -> None:
    """Check that no variable has two sources."""
    for name in args.env.keys() & args.secret_env.keys():
        findings.error(f"{path}.env.{name}", "This variable is in secret_env too. Keep one of them.")
