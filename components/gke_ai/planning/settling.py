"""The checks that span a stack: fit, addresses, quota and budget."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gke_ai.planning.capacity import pool_demand, vm_demand
from gke_ai.planning.clusters import Cluster, check_addresses
from gke_ai.planning.cost import check_budget, dollars, explain_choice, vm_price
from gke_ai.planning.demand import Demand
from gke_ai.planning.findings import Findings, counted
from gke_ai.planning.fit import Claim, check_fit, standing_nodes
from gke_ai.planning.ledger import Ledger
from gke_ai.planning.locations import check_bucket_location
from gke_ai.planning.node_prices import node_price
from gke_ai.planning.observed import Observed, Questions
from gke_ai.planning.plan import Plan
from gke_ai.planning.pools import Pool
from gke_ai.planning.quota import Quotas
from gke_ai.planning.training import Vm

Observe = Callable[[Questions, Findings], Observed]
"""Refuses, through the findings, when it cannot find out what exists."""

BUCKET_NOT_YET_KNOWN = "a bucket made in this stack"


@dataclass(frozen=True)
class UsersBucket:
    path: str
    name: str
    region: str
    allow_elsewhere: bool


@dataclass
class Additions:
    """What one call to the planner brings."""

    findings: Findings = field(default_factory=Findings)
    broken: set[str] = field(default_factory=set)
    is_located: bool = True
    """False if the cluster's location was refused, and it stands somewhere else for now."""
    clusters: list[Cluster] = field(default_factory=list)
    pools: list[Pool] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    vms: list[Vm] = field(default_factory=list)
    users_buckets: list[UsersBucket] = field(default_factory=list)
    granted_buckets: dict[str, str] = field(default_factory=dict)
    """Users' buckets on which a Kubernetes service account gets a role directly, by the path that names each."""
    results_buckets: set[str] = field(default_factory=set)

    def use_bucket(self, path: str, users: str | None, results: str | None, region: str, elsewhere: bool) -> None:
        if users:
            self.users_buckets.append(UsersBucket(f"{path}.bucket", users, region, elsewhere))
        if results:
            self.results_buckets.add(results)


class Settler:
    def __init__(self, plan: Plan, observe: Observe) -> None:
        self._plan = plan
        self._observe = observe
        self._ledger = Ledger(Quotas())
        self._reserved_nodes: dict[str, int] = {}

    def settle(self, added: Additions) -> Findings:
        plan, findings = self._plan, added.findings
        claims: defaultdict[str, list[Claim]] = defaultdict(list)
        for claim in added.claims:
            if claim.pool in plan.pools:
                claims[claim.pool].append(claim)
            else:
                findings.could_not_check(claim.path, f"{claim.name} needs room on the cluster's untainted nodes.")
        for name, new_claims in claims.items():
            plan.claims[name] += new_claims
            check_fit(plan.pools[name], plan.claims[name], new_claims, findings)
        if not added.is_located:
            return Findings(errors=[error for error in findings.errors if not error.path.endswith(".zones")])
        for name in dict.fromkeys(pool.cluster for pool in added.pools):
            own_pools = (pool for pool in plan.pools.values() if pool.cluster == name)
            check_addresses(plan.clusters[name], own_pools, findings)

        pools = [plan.pools[name] for name in dict.fromkeys([*(pool.name for pool in added.pools), *claims])]
        observed = self._observe(self._questions(added, pools), findings)
        plan.kept_buckets |= observed.own_buckets & added.results_buckets
        for bucket in added.users_buckets:
            location = observed.bucket_locations.get(bucket.name)
            check_bucket_location(bucket.name, location, bucket.region, bucket.allow_elsewhere, bucket.path, findings)
        for path, name in added.granted_buckets.items():
            if name in observed.fine_grained_buckets:
                findings.refuse(
                    path,
                    f"{name} does not have uniform bucket-level access, so Google would deny it to every pod. "
                    "Turning that on ends any access that object ACLs give. "
                    f"Run: gcloud storage buckets update gs://{name} --uniform-bucket-level-access",
                )
        for pool in added.pools:
            self._report_errors(pool, observed, findings)
        self._choose_capacity(added, pools, observed)
        check_budget(plan, findings)
        return findings

    def _report_errors(self, pool: Pool, observed: Observed, findings: Findings) -> None:
        cluster = self._plan.clusters[pool.cluster]
        live_pools = observed.pools.get((cluster.location, cluster.gke_name), {})
        for name in (pool.gke_name + suffix for suffix in pool.possible_suffixes):
            live = live_pools.get(name)
            # An error outlives its cause, so it is of no interest once the pool has its nodes.
            if live and live.error and live.nodes < max(live.min_nodes, 1):
                has = counted(live.nodes, "node")
                findings.warn(pool.path, f"The node pool {name} is in error, with {has}. GKE says: {live.error}")
                if live.lacks_all_nodes:
                    self._plan.failed_pools.add((cluster.gke_name, name))

    def _questions(self, added: Additions, pools: list[Pool]) -> Questions:
        clusters = [self._plan.clusters[pool.cluster] for pool in pools]
        scripted = [vm for vm in added.vms if vm.run.script and vm.bucket != BUCKET_NOT_YET_KNOWN]
        buckets = {*(bucket.name for bucket in added.users_buckets), *added.granted_buckets.values()}
        return Questions(
            quota_regions=frozenset(pool.region for pool in pools),
            clusters=frozenset((cluster.location, cluster.gke_name) for cluster in clusters),
            tpu_zones=frozenset(vm.args.zone for vm in added.vms),
            buckets=frozenset(buckets) - {BUCKET_NOT_YET_KNOWN},
            own_buckets=frozenset(added.results_buckets),
            objects=frozenset(vm.status_object for vm in scripted),
        )

    def _choose_capacity(self, added: Additions, pools: list[Pool], observed: Observed) -> None:
        plan, findings = self._plan, added.findings
        demands = [demand for pool in pools if (demand := self._demand(pool, observed))]
        demands += [
            pool_demand(cluster.first_pool, cluster.zone_count, {})
            for cluster in added.clusters
            if not cluster.args.existing and (cluster.location, cluster.gke_name) not in observed.pools
        ]
        live_vms = {vm.name: observed.tpu_vms.get((vm.args.zone, vm.node_name)) for vm in added.vms}
        # A VM that has just written its status may still be ending, and needs its role to do so.
        finished = {vm.name for vm in added.vms if vm.status_object in observed.objects and not live_vms[vm.name]}
        demands += [vm_demand(vm, live_vms[vm.name]) for vm in added.vms if vm.name not in finished]

        self._ledger.learn(observed.quotas)
        choices = self._ledger.assign(demands, findings) if demands else {}
        for pool in added.pools:
            pool = plan.pools[pool.name] = replace(pool, choice=choices[pool.path])
            if pool.hardware:
                _report_pool(pool, plan.claims[pool.name], findings)
        for vm in added.vms:
            is_finished = vm.name in finished
            vm = plan.tpu_vms[vm.name] = replace(vm, choice=choices.get(vm.path, vm.choice), finished=is_finished)
            _report_vm(vm, findings)
            if (live := live_vms[vm.name]) and live.mode == "spot" and not live.running:
                findings.warn(vm.path, "It is not running. If it was preempted, `pulumi up --replace` its URN.")

    def _demand(self, pool: Pool, observed: Observed) -> Demand | None:
        cluster, claims = self._plan.clusters[pool.cluster], self._plan.claims[pool.name]
        live = observed.pools.get((cluster.location, cluster.gke_name), {})
        first_nodes = pool.hosts if any(claim.replicas for claim in claims) else 0
        needed = min(max(standing_nodes(pool, claims), first_nodes), pool.max_nodes)
        reserved = self._reserved_nodes.get(pool.name)
        self._reserved_nodes[pool.name] = max(needed, reserved or 0)
        if reserved is None:
            return pool_demand(pool, needed, live)
        if needed <= reserved or pool.gke_name in live:
            return None
        # A workload that arrives after its pool needs more nodes, in the mode that the pool already has.
        grown = replace(pool, path=claims[-1].path, modes=(pool.mode,), max_nodes=needed - reserved, fallback=False)
        return pool_demand(grown, needed - reserved, {})


def _report_pool(pool: Pool, claims: list[Claim], findings: Findings) -> None:
    if (standing := standing_nodes(pool, [claim for claim in claims if not claim.windows])) > pool.min_nodes:
        findings.note(pool.size_path, f"Standing replicas keep {counted(standing, 'node')} billed, used or not.")
    findings.note(f"{pool.path}.capacity", explain_choice(pool))
    for mode in pool.modes if pool.fallback else [pool.mode]:
        if node_price(pool, mode) is None:
            findings.could_not_check(
                f"{pool.path}.node_hourly_usd",
                f"The price of {pool.machine.name} as {mode} in {pool.region} is unknown. State your own here.",
            )


def _report_vm(vm: Vm, findings: Findings) -> None:
    if vm.finished:
        findings.note(vm.path, f"This run has ended, so no VM is made. See gs://{'/'.join(vm.status_object)}.")
        return
    price = vm_price(vm)
    if price is None:
        findings.could_not_check(
            f"{vm.path}.hourly_usd",
            f"The price of {vm.type.name} in {vm.region} is unknown. State your own here.",
        )
    most = dollars(price.hourly * vm.args.max_hours if price else None)
    findings.note(f"{vm.path}.capacity", f"{vm.choice.mode}, since {vm.choice.reason}.")
    findings.note(f"{vm.path}.max_hours", f"{vm.ending} The most that the run can cost is {most}.")
