"""Plans a Cloud TPU VM."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from gke_ai.args.blueprint import Entry, TpuVmEntry
from gke_ai.catalog.prices import HOURS_PER_MONTH, Price, accelerator_price
from gke_ai.catalog.zones import region_of
from gke_ai.planning.buckets import UNKNOWN_NAME
from gke_ai.planning.cloud_state import LiveTpuVm
from gke_ai.planning.cost.estimate import CostLine, Range, dollars, nat_line, priced_line
from gke_ai.planning.draft import Draft
from gke_ai.planning.findings import Findings
from gke_ai.planning.hardware.locations import check_offered
from gke_ai.planning.hardware.tpu_vm_types import TpuVmType, parse_vm_type
from gke_ai.planning.plan import Record
from gke_ai.planning.quota.demand import Choice, Demand, ExistingCapacity, TpuVmFootprint
from gke_ai.planning.training.runs import Run, plan_run
from gke_ai.spelling import counted


@dataclass(frozen=True, kw_only=True)
class Vm(Record):
    """A TPU VM and its run."""

    args: TpuVmEntry
    type: TpuVmType
    node_name: str
    run: Run
    choice: Choice
    finished: bool = False
    """Whether its script has ended and the VM is gone."""

    @property
    def region(self) -> str:
        """The region of its zone."""
        return region_of(self.args.zone)

    @property
    def stops(self) -> bool:
        """Whether it ends by stopping, and so keeps its disk. Otherwise it deletes itself."""
        return self.type.series.can_stop and self.type.hosts == 1 and self.choice.mode != "spot"

    @property
    def price(self) -> Price | None:
        """What the whole VM costs an hour."""
        if self.args.hourly_usd:
            return Price(self.args.hourly_usd)
        return accelerator_price(self.type.catalog_item, self.type.chips, self.choice.mode, self.region)


def plan_tpu_vm(draft: Draft, entry: Entry[TpuVmEntry]) -> None:
    """Plan one TPU VM."""
    args, path, findings = entry.args, entry.path, draft.findings
    run = plan_run(draft, entry, region_of(args.zone), framework=args.framework)
    if not args.script and (args.args or args.env):
        findings.error(f"{path}.script", "args and env are for a script. Give one, or remove them.")
    if "flex-start" in args.capacity:
        findings.error(f"{path}.capacity", "A TPU VM is not available as flex-start. Use spot or on-demand.")
    if not (vm_type := parse_vm_type(args.accelerator_type, path, findings)):
        return
    check_offered(vm_type.name, args.zone, vm_type.zones, args.allow_unlisted_zone, f"{path}.zone", findings)

    modes = tuple(mode for mode in args.capacity if mode != "flex-start") or ("on-demand",)
    # New metadata does not run anything again, so a new run needs a new VM.
    node_name = draft.scope.name_for(entry.name, limit=50) + (f"-{run.id}" if args.script else "")
    vm = Vm(name=entry.name, path=path, args=args, type=vm_type, node_name=node_name, run=run, choice=Choice(modes[0]))
    live, status = draft.cloud.tpu_vm(args.zone, node_name), f"{run.prefix}status.json"
    has_status = run.script and run.bucket.name != UNKNOWN_NAME and draft.cloud.has_object(run.bucket.name, status)
    # A VM that has just written its status may still be ending, and needs its role to do so.
    if has_status and not live:
        findings.note(path, f"This run has ended, so no VM is made. See gs://{run.bucket.name}/{status}.")
        draft.put(replace(vm, finished=True), in_cluster=False)
        return
    if live and live.mode == "spot" and not live.running:
        findings.warn(path, "The VM is not running. If it was preempted, run `pulumi up --replace` with its URN.")
    demand = Demand(path, _footprint(args.zone, vm_type), modes, needed=1, max_units=1)
    draft.demands.append((_with_live_vm(demand, vm, live), partial(_set_mode, draft, vm)))


def _footprint(zone: str, vm_type: TpuVmType) -> TpuVmFootprint:
    return TpuVmFootprint(zone, vm_type.quota, vm_type.size)


def _with_live_vm(demand: Demand, vm: Vm, live: LiveTpuVm | None) -> Demand:
    if not live or not (live_type := parse_vm_type(live.accelerator_type, vm.path, Findings())):
        return demand
    existing = ExistingCapacity(_footprint(vm.args.zone, live_type), live.mode, running=int(live.running), committed=1)
    live_mode = live.mode if live.mode in demand.modes and live_type == vm.type else None
    return replace(demand, live_mode=live_mode, existing=(existing,))


def _set_mode(draft: Draft, vm: Vm, choice: Choice) -> None:
    vm, findings = replace(vm, choice=choice), draft.findings
    draft.put(vm, _costs(vm), in_cluster=False)
    if vm.price is None:
        findings.could_not_check(
            f"{vm.path}.hourly_usd", f"The price of {vm.type.name} in {vm.region} is unknown. State your own here."
        )
    when = f"{'When the script ends or after' if vm.run.script else 'After'} {counted(vm.args.max_hours, 'hour')}"
    if vm.stops:
        ending = "it stops itself and keeps its disk. If Google refuses the stop, it deletes itself"
    else:
        ending = "it deletes itself, and all that is not in its bucket is lost"
    limit = dollars(vm.price.hourly * vm.args.max_hours if vm.price else None)
    findings.note(f"{vm.path}.capacity", f"It uses {choice.mode}, since {choice.reason}.")
    findings.note(f"{vm.path}.max_hours", f"{when}, {ending}. The most that the run can cost is {limit}.")


def _costs(vm: Vm) -> Iterator[CostLine]:
    item = f"{vm.type.name}, {vm.choice.mode}, one run of up to {counted(vm.args.max_hours, 'hour')}"
    over_a_month = Range(0, min(vm.args.max_hours / HOURS_PER_MONTH, 1))
    line = priced_line(f"{vm.path}/vm", vm.name, item, vm.price, Range(0, 1), over_a_month)
    yield replace(line, price_key=f"{vm.path}.hourly_usd", is_accelerator=True)
    if vm.args.network is None:
        yield nat_line(vm.path, vm.name, 0, vm.type.hosts)
