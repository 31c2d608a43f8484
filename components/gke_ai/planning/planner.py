"""The one planner: arguments, quota and what exists go in, and decisions or errors come out."""

from collections.abc import Collection

from gke_ai.args.base import nearest
from gke_ai.args.blueprint import Blueprint, ModelEntry, TrainingJobEntry, VllmEntry, WorkloadEntry
from gke_ai.args.cluster import GkeClusterArgs
from gke_ai.args.identity import WorkloadIdentitySAArgs
from gke_ai.args.public import GradioFrontendArgs, PublicAddress
from gke_ai.catalog.prices import REFERENCE_REGION
from gke_ai.planning.accelerator_pools import plan_pool
from gke_ai.planning.clusters import Cluster, plan_cluster, plan_system_pool
from gke_ai.planning.findings import Findings
from gke_ai.planning.fit import Claim
from gke_ai.planning.names import LONGEST_MODEL_NAME, LONGEST_NAME, Names, check_name
from gke_ai.planning.nodes import Resources
from gke_ai.planning.plan import Plan
from gke_ai.planning.pools import Pool
from gke_ai.planning.scope import Scope
from gke_ai.planning.serving import plan_chat, plan_model, users_bucket
from gke_ai.planning.settling import Additions, Observe, Settler
from gke_ai.planning.training import ReadScript, plan_job, plan_vm
from gke_ai.planning.workloads import plan_workload

_MOST_NODE_POOLS = 2000
# An allowance for cluster DNS, Konnectivity, the metrics server, the metrics adapter and the like.
_GKE_SERVICES = Resources.of("200m", "256Mi"), 5


class Planner:
    """Takes a whole stack in one call, or one component at a time, first come, first served."""

    def __init__(self, scope: Scope, observe: Observe, read_script: ReadScript) -> None:
        self.scope = scope
        self.plan = Plan()
        self._read_script = read_script
        self._settler = Settler(self.plan, observe)
        self._names = Names()
        self._node_pools = 0

    def add(self, blueprint: Blueprint, cluster_name: str = "", unreliable: Collection[str] = ()) -> Findings:
        """`unreliable` has the paths of entries whose mistakes are already reported, so links to them are not."""
        added = Additions(broken=set(unreliable))
        if blueprint.max_monthly_usd:
            self.plan.max_monthly_usd = blueprint.max_monthly_usd
        if blueprint.needs_cluster:
            self._add_to_cluster(blueprint, self._cluster_for(blueprint, cluster_name, added), added)
        for name, args in sorted(blueprint.tpu_vms.items()):
            check_name(name, LONGEST_NAME, f"tpu_vms.{name}", added.findings)
            self._names.take("run", name, f"tpu_vms.{name}", added.findings)
            if vm := plan_vm(name, args, self.scope, self._read_script, added.findings):
                self.plan.tpu_vms[name] = vm
                added.vms.append(vm)
                added.use_bucket(vm.path, args.bucket, vm.run.own_bucket, vm.region, args.allow_bucket_elsewhere)
        return self._settler.settle(added)

    def add_chat(self, name: str, args: GradioFrontendArgs, cluster_name: str) -> Findings:
        added = Additions()
        check_name(name, LONGEST_NAME, f"chats.{name}", added.findings)
        self._add_chat(name, args, self.plan.clusters[cluster_name], f"chats.{name}", added)
        return self._settler.settle(added)

    def _cluster_for(self, blueprint: Blueprint, name: str, added: Additions) -> Cluster:
        if name in self.plan.clusters and blueprint.cluster is None:
            return self.plan.clusters[name]
        is_lost = "cluster" in added.broken and blueprint.cluster is None
        cluster = (
            None if is_lost else plan_cluster(name, blueprint.cluster or GkeClusterArgs(), self.scope, added.findings)
        )
        if cluster is None:
            # The stack is refused already. Planning it somewhere else still finds its other mistakes.
            added.is_located = False
            cluster = plan_cluster(name, GkeClusterArgs(zone=f"{REFERENCE_REGION}-a"), self.scope, Findings())
            assert cluster
        self._names.take("cluster", cluster.gke_name, f"cluster {name}", added.findings)
        self.plan.clusters[name] = cluster
        added.clusters.append(cluster)
        if not cluster.args.existing:
            system = plan_system_pool(cluster, added.findings)
            self._add_pool(system, added)
            pod, count = _GKE_SERVICES
            added.claims.append(Claim("GKE's own pods", system.path, system.name, pod, count, count, listed=False))
        return cluster

    def _add_to_cluster(self, blueprint: Blueprint, cluster: Cluster, added: Additions) -> None:
        if not self._add_accelerator_pools(blueprint, cluster, added):
            return
        for name, identity in sorted(blueprint.identities.items()):
            self._add_identity(name, identity, cluster, added)
        for name, workload in sorted(blueprint.workloads.items()):
            self._add_workload(name, workload, cluster, added)
        for name, model in sorted(blueprint.models.items()):
            self._add_model(name, model, cluster, added)
        for name, job in sorted(blueprint.training_jobs.items()):
            self._add_training_job(name, job, cluster, added)

    def _add_accelerator_pools(self, blueprint: Blueprint, cluster: Cluster, added: Additions) -> bool:
        """False once there are too many to go on."""
        for section in ("tpu_pools", "gpu_pools"):
            for name, args in sorted(getattr(blueprint, section).items()):
                pool = plan_pool(name, args, cluster, self.scope, added.findings)
                if pool is None:
                    added.broken.add(f"{section}.{name}")
                    continue
                self._add_pool(pool, added)
                self._node_pools += len(pool.groups())
                if self._node_pools > _MOST_NODE_POOLS:
                    added.findings.refuse(
                        pool.size_path,
                        f"The stack is over the limit of {_MOST_NODE_POOLS} node pools, counting each multi-host "
                        "slice and each fallback. Split it.",
                    )
                    return False
        return True

    def _add_workload(self, name: str, args: WorkloadEntry, cluster: Cluster, added: Additions) -> None:
        path, findings = f"workloads.{name}", added.findings
        check_name(name, LONGEST_NAME, path, findings)
        self._names.take_for_workload(name, ("-workers",), path, findings)
        self._check_identity(args.identity, cluster, path, added)
        if workload := plan_workload(name, args, self._linked_pool(args.pool, path, added), findings):
            self.plan.workloads[name] = workload
            added.claims.append(workload.claim)

    def _add_training_job(self, name: str, args: TrainingJobEntry, cluster: Cluster, added: Additions) -> None:
        path, findings = f"training_jobs.{name}", added.findings
        check_name(name, LONGEST_NAME, path, findings)
        self._names.take_for_workload(name, ("-workers",), path, findings)
        self._names.take_for_account(f"{name}-trainer", cluster, path, findings)
        self._names.take("run", name, path, findings)
        pool = self._linked_pool(args.pool, path, added)
        if job := plan_job(name, args, pool, self.scope, self._read_script, findings):
            self.plan.training_jobs[name] = job
            added.claims.append(job.claim)
            added.use_bucket(path, args.bucket, job.run.own_bucket, cluster.region, args.allow_bucket_elsewhere)
            if args.bucket:
                added.granted_buckets[f"{path}.bucket"] = args.bucket

    def _add_identity(self, name: str, args: WorkloadIdentitySAArgs, cluster: Cluster, added: Additions) -> None:
        path, account = f"identities.{name}", args.kubernetes_account or name
        check_name(name, LONGEST_NAME, path, added.findings)
        self._names.take_for_account(account, cluster, path, added.findings, args.namespace)
        if args.google_account and "@" not in args.google_account:
            self._names.take("Google account", args.google_account, f"{path}.google_account", added.findings)
        if account == "default" and args.create_kubernetes_account:
            added.findings.refuse(path, "Kubernetes makes the account default. Set create_kubernetes_account: false.")
        if args.namespace not in (None, "default", cluster.namespace) and not cluster.args.existing:
            added.findings.warn(
                f"{path}.namespace", f"A new cluster lacks {args.namespace}. Make it, or remove this key."
            )
        if not args.google_account:
            added.granted_buckets |= {f"{path}.bucket_roles.{bucket}": bucket for bucket in args.bucket_roles}
        self.plan.identities[name] = args

    def _add_model(self, name: str, args: ModelEntry, cluster: Cluster, added: Additions) -> None:
        path = f"models.{name}"
        check_name(name, LONGEST_MODEL_NAME, path, added.findings)
        self._names.take_for_workload(name, ("-convert", "-download", "-public"), path, added.findings)
        for role in ("server", "writer", "schedule"):
            self._names.take_for_account(f"{name}-{role}", cluster, path, added.findings)
        if args.chat:
            self._add_chat(f"{name}-chat", args.chat, cluster, f"{path}.chat", added)
        if isinstance(args, VllmEntry) and args.api:
            self._add_address(args.api, f"{path}.api", added)

        pool = self._linked_pool(args.pool, path, added)
        if server := plan_model(name, args, pool, cluster, self.scope, added.findings):
            self.plan.models[name] = server
            self.plan.secrets |= dict.fromkeys(server.secrets, path)
            added.claims += server.claims
            added.use_bucket(path, users_bucket(args), None, cluster.region, args.allow_bucket_elsewhere)
            if bucket := users_bucket(args):
                added.granted_buckets[f"{path}.{'bucket' if args.bucket else 'checkpoint'}"] = bucket
            if server.conversion and server.conversion.own_pool:
                self._add_pool(server.conversion.own_pool, added)

    def _add_chat(self, name: str, args: GradioFrontendArgs, cluster: Cluster, path: str, added: Additions) -> None:
        self._names.take_for_workload(name, ("-public",), path, added.findings)
        self._add_address(args, path, added)
        chat = self.plan.chats[name] = plan_chat(name, args, cluster, path, added.findings)
        self.plan.secrets |= dict.fromkeys(chat.secrets, path)
        added.claims.append(chat.claim)

    def _add_address(self, address: PublicAddress, path: str, added: Additions) -> None:
        if address.domain:
            self._names.take("domain", address.domain, f"{path}.domain", added.findings)
            self.plan.addresses[path] = address

    def _add_pool(self, pool: Pool, added: Additions) -> None:
        if self._names.take_for_pool(pool, added.findings):
            self.plan.pools[pool.name] = pool
            added.pools.append(pool)
        else:
            added.broken.add(pool.path)

    def _linked_pool(self, name: str, path: str, added: Additions) -> Pool | None:
        if not added.broken.isdisjoint({f"tpu_pools.{name}", f"gpu_pools.{name}"}):
            return None
        if (pool := self.plan.pools.get(name)) and pool.hardware:
            return pool
        if added.broken.isdisjoint({"tpu_pools", "gpu_pools"}):
            known = [key for key, pool in self.plan.pools.items() if pool.hardware]
            added.findings.refuse(f"{path}.pool", _no_such("pool", name, known, "tpu_pools or gpu_pools"))
        return None

    def _check_identity(self, name: str | None, cluster: Cluster, path: str, added: Additions) -> None:
        if name is None or not added.broken.isdisjoint({"identities", f"identities.{name}"}):
            return
        if name not in self.plan.identities:
            added.findings.refuse(f"{path}.identity", _no_such("identity", name, self.plan.identities, "identities"))
        elif (namespace := self.plan.identities[name].namespace) not in (None, cluster.namespace):
            added.findings.refuse(
                f"{path}.identity",
                f"{name} is in namespace {namespace}, and workloads run in {cluster.namespace}. Use one namespace.",
            )


def _no_such(kind: str, name: str, known: Collection[str], section: str) -> str:
    meant = nearest(name, known)
    return f"There is no {kind} {name}. " + (f"Did you mean {meant}?" if meant else f"Add it under {section}.")
