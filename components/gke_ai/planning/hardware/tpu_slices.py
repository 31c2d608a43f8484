"""From a generation and a topology to the hosts that make the slice."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import prod

from gke_ai.args.pools import TpuNodePoolArgs
from gke_ai.catalog.machines import Machine
from gke_ai.catalog.modes import Mode
from gke_ai.catalog.prices import Price, accelerator_price
from gke_ai.catalog.tpus import GKE_TPUS, Tpu, TpuHost
from gke_ai.catalog.zones import zones_offering
from gke_ai.planning.findings import Findings


@dataclass(frozen=True)
class TpuSlice:
    """One slice of TPU chips."""

    accelerator: Tpu
    host: TpuHost
    topology: str

    resource = "google.com/tpu"
    device_noun = "chip"
    needs_host_ipc = False

    @property
    def machine(self) -> Machine:
        """The machine type of each host."""
        return self.host.machine

    @property
    def label(self) -> str:
        """The value of its accelerator node label."""
        return self.host.label

    @property
    def chips(self) -> int:
        """How many chips the whole slice has."""
        return prod(_sides(self.topology))

    @property
    def hosts(self) -> int:
        """How many nodes make the slice."""
        return self.chips // self.machine.accelerators

    @property
    def devices(self) -> int:
        """The chips that one node offers to pods."""
        return self.machine.accelerators

    @property
    def node_labels(self) -> dict[str, str]:
        """GKE's own labels. It rejects a TPU pod that does not select both."""
        return {
            "cloud.google.com/gke-tpu-accelerator": self.label,
            "cloud.google.com/gke-tpu-topology": self.topology,
        }

    @property
    def needs_workload_policy(self) -> bool:
        """Whether GKE places it by a workload policy that we must make."""
        return self.hosts > 1 and self.accelerator.needs_workload_policy

    @property
    def zones(self) -> dict[str, bool]:
        """The zones that offer it, and whether each is open to every project."""
        return zones_offering(self.label, self.machine.name)

    @property
    def title(self) -> str:
        """What messages about its zones call it."""
        return f"TPU {self.accelerator.name}"

    def price(self, mode: Mode, region: str) -> Price | None:
        """Price one node, without its boot disk."""
        return accelerator_price(self.host.price_item or self.accelerator.name, self.devices, mode, region)

    def request(self, gpus: int | None, path: str, findings: Findings) -> int:
        """Return the chips for one container, which are always its whole host's."""
        if gpus is not None:
            findings.error(
                f"{path}.gpus", f"A pod on {self} takes all {self.devices} chips of its host. Remove this key."
            )
        return self.devices

    def __str__(self) -> str:
        return f"TPU {self.accelerator.name} {self.topology}"


def plan_slice(args: TpuNodePoolArgs, path: str, findings: Findings) -> TpuSlice | None:
    """Choose the hosts for a topology. Return None if there is no such slice."""
    generation = GKE_TPUS[args.generation]
    hosts = [host for host in generation.hosts if host.single_host_topology == args.topology]
    hosts += [host for host in generation.hosts if _joins_into(host, args.topology)]
    if not hosts:
        findings.error(
            f"{path}.topology",
            f"TPU {generation.name} has no {args.topology} slice. {_advice(generation, args.topology)}",
        )
        return None
    chosen = next((host for host in hosts if args.machine_type in (None, host.machine.name)), None)
    if chosen is None:
        findings.error(
            f"{path}.machine_type",
            f"{args.machine_type} cannot make a {generation.name} {args.topology} slice. "
            f"Use {' or '.join(host.machine.name for host in hosts)}, or remove the key.",
        )
    return TpuSlice(generation, chosen or hosts[0], args.topology)


def smallest_slice(generation: Tpu) -> TpuSlice:
    """Return the smallest slice of a generation."""
    return TpuSlice(generation, generation.hosts[0], str(generation.hosts[0].single_host_topology))


def _sides(topology: str) -> list[int]:
    return [int(side) for side in topology.split("x")]


def _joins_into(host: TpuHost, topology: str) -> bool:
    sides = _sides(topology)
    is_cubed = len(sides) == 3 and sides == sorted(sides) and all(side % 4 == 0 for side in sides)
    return topology in host.multi_host_topologies or (is_cubed and prod(sides) <= host.max_chips_3d)


def _advice(generation: Tpu, topology: str) -> str:
    listed = {
        shape
        for host in generation.hosts
        for shape in (host.single_host_topology, *host.multi_host_topologies)
        if shape
    }
    advice = f"Use one of {', '.join(sorted(listed, key=lambda shape: prod(_sides(shape))))}"
    max_chips = generation.hosts[0].max_chips_3d
    if not max_chips:
        return f"{advice}."
    cubed = (sides for sides in combinations_with_replacement(range(4, 28, 4), 3) if prod(sides) <= max_chips)
    wanted = prod(_sides(topology))
    closest = min(cubed, key=lambda sides: (abs(prod(sides) - wanted), sides[2]))
    return (
        f"{advice}, or three multiples of 4 in rising order with at most {max_chips} chips, "
        f"such as {'x'.join(map(str, closest))}."
    )
