"""Plans a training job on a TPU pool."""

from dataclasses import dataclass

from gke_ai.args.blueprint import Entry, TrainingJobEntry
from gke_ai.catalog.frameworks import FRAMEWORKS
from gke_ai.planning.buckets import check_uniform_access
from gke_ai.planning.cluster.cluster import cluster_of
from gke_ai.planning.draft import Draft
from gke_ai.planning.hardware.tpu_slices import TpuSlice
from gke_ai.planning.names import reserve_account, reserve_workload
from gke_ai.planning.plan import Record
from gke_ai.planning.pools.pool import linked_pool
from gke_ai.planning.scheduling.nodes import BUCKET_SIDECAR, PodResources
from gke_ai.planning.scheduling.pod_group import PodGroup
from gke_ai.planning.training.runs import Run, plan_run
from gke_ai.planning.workloads import check_environment
from gke_ai.spelling import counted


@dataclass(frozen=True, kw_only=True)
class TrainingJob(Record):
    """A run with one worker on each host of a slice."""

    args: TrainingJobEntry
    run: Run
    image: str
    storage: str | None
    pods: PodGroup


def plan_training_job(draft: Draft, entry: Entry[TrainingJobEntry]) -> None:
    """Plan one training job. If its pool is wrong, its other errors are still reported."""
    name, args, path, findings = entry.name, entry.args, entry.path, draft.findings
    cluster = cluster_of(draft)
    reserve_workload(draft, entry, "-workers")
    reserve_account(draft, f"{name}-trainer", path, cluster.namespace)
    check_environment(args, path, findings)
    run = plan_run(
        draft,
        entry,
        cluster.region,
        framework=None if args.image else args.framework,
        image=args.image,
        command=args.command,
    )
    if not run.bucket.is_managed:
        check_uniform_access(draft, run.bucket.name, f"{path}.bucket")
    if not args.script and not args.image:
        findings.error(f"{path}.script", "There is nothing to run. Give a script, an image, or both.")
    if args.script and args.command:
        findings.error(f"{path}.command", "The script is the command. Remove one of them.")
    if not (pool := linked_pool(draft, args.pool, path)):
        return
    if not isinstance(tpu := pool.hardware, TpuSlice):
        findings.error(f"{path}.pool", f"{pool.name} has GPUs. Use a TPU pool, or a workload of kind job.")
        return

    if not tpu.accelerator.has_frameworks and not args.image:
        findings.error(
            f"{path}.image", f"The pinned {args.framework} is older than {tpu.accelerator.name}. Give an image for it."
        )
    if pool.min_nodes:
        findings.warn(
            path, f"{pool.name} goes on billing after the Job ends. Give {pool.size_path} a min of 0 to stop that."
        )
    framework = FRAMEWORKS[args.framework]
    storage = args.ephemeral_storage or (framework.storage if run.packages else None)
    pods = PodGroup(
        name=name,
        path=path,
        pool=pool.name,
        pod=PodResources.of(args.cpu, args.memory, storage, tpu.devices).beside(BUCKET_SIDECAR),
        replicas=tpu.hosts,
        is_job=True,
        deadline_hours=args.max_hours,
        description=f"at most {counted(args.max_hours, 'hour')}",
    )
    draft.pod_groups.append(pods)
    image = args.image or framework.image
    draft.put(TrainingJob(name=name, path=path, args=args, run=run, image=image, storage=storage, pods=pods))
