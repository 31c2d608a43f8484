"""AcceleratorWorkload."""

from __future__ import annotations

import pulumi
import pulumi_kubernetes as k8s

from gke_ai.args.blueprint import Entry, WorkloadEntry
from gke_ai.args.workloads import AcceleratorWorkloadArgs
from gke_ai.planning.findings import Finding
from gke_ai.planning.scheduling.placement import place
from gke_ai.planning.scope import short_digest
from gke_ai.planning.workloads import Workload
from gke_ai.resources.cluster.member import ClusterMember, plan_in
from gke_ai.resources.component import ArgsDict, validated, with_links
from gke_ai.resources.identity.workload_identity import WorkloadIdentitySA
from gke_ai.resources.kubernetes import objects, pods, security
from gke_ai.resources.pools.node_pool import AcceleratorPool
from gke_ai.resources.workloads.slice_jobs import start_on_pool
from gke_ai.runtime.refusal import Refusal

_JOB_RETRIES = 1
_STARTUP_MINUTES = 10


class AcceleratorWorkload(ClusterMember):
    """A Deployment or Job whose selectors, tolerations and device request come from its pool.

    :param name: The name of the component, and of its Deployment or Job.
    :param args: The container, and how many pods run it.
    :param opts: Pulumi's options.
    :param pool: The pool that it runs on.
    :param identity: The service account that its pods use, in the same cluster.
    """

    token = "AcceleratorWorkload"

    workload: k8s.apps.v1.Deployment | k8s.batch.v1.Job
    service: k8s.core.v1.Service | None = None

    def __init__(
        self,
        name: str,
        args: AcceleratorWorkloadArgs | ArgsDict,
        opts: pulumi.ResourceOptions | None = None,
        *,
        pool: AcceleratorPool,
        identity: WorkloadIdentitySA | None = None,
    ) -> None:
        args, cluster = validated(AcceleratorWorkloadArgs, args, f"workloads.{name}"), pool.cluster
        if identity and identity.cluster is not cluster:
            problem = f"{identity.name} is in cluster {identity.cluster.name}. Make one in {cluster.name}."
            raise Refusal([Finding(f"workloads.{name}.identity", problem)])
        linked = with_links(WorkloadEntry, args, pool=pool.name, identity=identity and identity.name)
        planned = plan_in(cluster, Entry.of("workloads", name, linked), Workload).pods
        super().__init__(name, opts, cluster)

        placement = place(pool.plan, planned.pod.devices)
        container: k8s.core.v1.ContainerArgsDict = {
            "name": _container_name(name, args),
            "image": args.image,
            "command": pods.literals(args.command),
            "args": pods.literals(args.args),
            "env": pods.user_variables(args, {}) or None,
            "ports": [{"container_port": args.port}] if args.port else None,
            "resources": pods.requests(args.cpu, args.memory, args.ephemeral_storage, placement),
            "security_context": security.UNPRIVILEGED,
        }
        pod = pods.Pod(name, [container], placement, identity.account if identity else None)
        after = identity.ready if identity else []
        if planned.is_job:
            self.workload = start_on_pool(self, pool, pod, planned, _JOB_RETRIES, after)
        else:
            self.workload = objects.create_deployment(
                self,
                objects.on_one_slice(pod) if pool.plan.hosts > 1 else pod,
                [*pool.ready, *after],
                replicas=(planned.replicas, planned.replicas),
                minutes=objects.NODE_START_MINUTES + _STARTUP_MINUTES,
                pool=pool.plan,
            )
        if args.port:
            peers = objects.allow([{"pod_selector": objects.selector(name)}])
            objects.create_network_policy(self, [objects.allow([objects.SAME_NAMESPACE], args.port), peers])
            # A preview keeps the old port beside a new one, so their names must differ.
            self.service = objects.create_service(self, name, {f"tcp-{args.port}": args.port})
        self.register_outputs({})


def _container_name(name: str, args: AcceleratorWorkloadArgs) -> str:
    """A preview merges containers of one name, and would give a variable both its old source and its new one."""
    if args.kind == "deployment" and args.secret_env:
        return f"{name}-{short_digest(*sorted(args.secret_env))}"
    return name
