"""AcceleratorWorkload."""

import pulumi

from gke_ai.args.blueprint import WorkloadEntry
from gke_ai.args.workloads import AcceleratorWorkloadArgs
from gke_ai.cluster.member import NO_WAIT, ClusterMember, waiting
from gke_ai.identity.workload_identity import WorkloadIdentitySA
from gke_ai.kubernetes import objects, pods
from gke_ai.planning.findings import Finding
from gke_ai.planning.placement import place
from gke_ai.planning.scope import short_digest
from gke_ai.pools.node_pool import AcceleratorPool
from gke_ai.runtime.child import Child
from gke_ai.runtime.refusal import Refusal
from gke_ai.runtime.session import linked
from gke_ai.workloads.slice_jobs import start_job

_JOB_RETRIES = 1
_STARTUP_MINUTES = 10


class AcceleratorWorkload(ClusterMember):
    """A Deployment or Job whose selectors, tolerations and device request come from its pool."""

    token = "AcceleratorWorkload"

    service: Child | None = None

    def __init__(
        self,
        name: str,
        args: AcceleratorWorkloadArgs,
        opts: pulumi.ResourceOptions | None = None,
        *,
        pool: AcceleratorPool,
        identity: WorkloadIdentitySA | None = None,
    ) -> None:
        cluster = pool.cluster
        if identity and identity.cluster is not cluster:
            problem = f"{identity.name} is in cluster {identity.cluster.name}. Make one in {cluster.name}."
            raise Refusal([Finding(f"workloads.{name}.identity", problem)])
        entry = linked(WorkloadEntry, args, pool=pool.name, identity=identity and identity.name)
        cluster.session.ask("workloads", name, entry, cluster.name)
        super().__init__(name, opts, cluster)
        claim = cluster.session.plan.workloads[name].claim

        container = {
            "name": _container_name(name, args),
            "image": args.image,
            "command": pods.literals(args.command),
            "args": pods.literals(args.args),
            "env": pods.user_variables(args, {}) or None,
            "ports": [{"containerPort": args.port}] if args.port else None,
            "resources": pods.requests(args.cpu, args.memory, args.ephemeral_storage),
            "securityContext": pods.UNPRIVILEGED,
        }
        spec = place(pool.plan, claim.pod.devices).apply(
            pods.pod_spec([container], identity.account if identity else None)
        )
        template, after = pods.pod_template(name, spec), identity.ready if identity else []

        if args.kind == "job":
            self.workload = start_job(
                self,
                pool,
                template,
                pods=claim.replicas,
                retries=_JOB_RETRIES,
                hours=args.max_hours,
                after=after,
            )
        else:
            minutes = objects.NODE_START_MINUTES + _STARTUP_MINUTES
            template = objects.on_one_slice(name, template) if pool.plan.hosts > 1 else template
            self.workload = self.kubernetes(
                "apps/v1:Deployment",
                name,
                objects.deployment(name, template, claim.replicas, claim.replicas, minutes),
                depends_on=[*pool.ready, *after],
                **waiting(minutes, pool.plan),
            )
        if args.port:
            peers = {"podSelector": objects.selector(name)}
            rules = [objects.allow([objects.SAME_NAMESPACE], args.port), objects.allow([peers])]
            self.kubernetes("networking.k8s.io/v1:NetworkPolicy", name, objects.network_policy(name, rules))
            # A preview keeps the old port beside a new one, so their names must differ.
            self.service = self.kubernetes(
                "core/v1:Service", name, objects.service(name, {f"tcp-{args.port}": args.port}), annotations=NO_WAIT
            )
        self.register_outputs({})


def _container_name(name: str, args: AcceleratorWorkloadArgs) -> str:
    """A preview merges containers of one name, and would give a variable both its old source and its new one."""
    if args.kind == "deployment" and args.secret_env:
        return f"{name}-{short_digest(*sorted(args.secret_env))}"
    return name
