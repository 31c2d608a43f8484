"""From a GPU and a way of sharing it to a machine and its shares."""

import re
from dataclasses import dataclass
from datetime import date

from gke_ai.args.pools import Driver, SharedGpuNodePoolArgs, Sharing
from gke_ai.catalog.gpus import GPUS, MAX_CLIENTS, Gpu
from gke_ai.catalog.machines import Machine
from gke_ai.catalog.modes import Mode
from gke_ai.catalog.prices import Price, gpu_machine_price
from gke_ai.catalog.zones import zones_offering
from gke_ai.planning.findings import Findings

# A profile's name rounds its memory up: 1g.5gb has 4.75 GiB, and 1g.18gb has 16.
_USABLE_PART_OF_PROFILE = 0.88


@dataclass(frozen=True)
class Share:
    """What a container gets for its `nvidia.com/gpu` request."""

    memory_mib: int
    compute_percent: int
    enforced: bool
    """Time-sharing enforces nothing: these are fair parts, and any client can take more."""


@dataclass(frozen=True)
class GpuShares:
    """The GPUs of one node, and how they are shared."""

    accelerator: Gpu
    machine: Machine
    sharing: Sharing = "none"
    clients: int = 1
    mig_profile: str | None = None
    driver: Driver = "latest"

    resource = "nvidia.com/gpu"
    device_noun = "GPU share"
    hosts = 1

    @property
    def label(self) -> str:
        """The value of its accelerator node label."""
        return self.accelerator.accelerator_type

    @property
    def partitions(self) -> int:
        """How many MIG partitions each GPU has."""
        return self.accelerator.mig_profiles[self.mig_profile] if self.mig_profile else 1

    @property
    def devices(self) -> int:
        """The shares that one node offers to pods."""
        return self.machine.accelerators * self.partitions * self.clients

    @property
    def max_per_container(self) -> int:
        """The most shares for one container. A larger request schedules, and the device plugin then rejects it."""
        if self.sharing == "mps":
            return self.clients if self.devices == self.clients else 1
        return 1 if self.sharing == "time-sharing" or self.mig_profile else self.devices

    @property
    def device_mib(self) -> int:
        """The memory of the GPU, or the partition, that a container sees."""
        if self.mig_profile:
            return int(int(re.findall(r"\d+", self.mig_profile)[1]) * 1024 * _USABLE_PART_OF_PROFILE)
        return int(self.accelerator.memory_mib * self.machine.gpu_fraction)

    def share(self, requested: int = 1) -> Share:
        """Work out what a container gets for this many shares."""
        percent = 100 * self.machine.gpu_fraction
        if self.mig_profile:
            whole = max(int(profile[0]) for profile in self.accelerator.mig_profiles)
            percent = 100 * int(self.mig_profile[0]) / whole
        # The device plugin works out MPS's memory limit from the whole GPU, so under MIG it may never bind.
        enforced = self.sharing == "none" or (self.sharing == "mps" and not self.mig_profile)
        return Share(requested * self.device_mib // self.clients, int(requested * percent // self.clients), enforced)

    @property
    def node_labels(self) -> dict[str, str]:
        """GKE's own labels."""
        labels = {"gke-accelerator": self.label}
        if self.sharing != "none":
            labels |= {
                "gke-gpu-sharing-strategy": self.sharing,
                "gke-max-shared-clients-per-gpu": str(self.clients),
            }
        if self.mig_profile:
            labels["gke-gpu-partition-size"] = self.mig_profile
        return {f"cloud.google.com/{key}": value for key, value in labels.items()}

    @property
    def needs_host_ipc(self) -> bool:
        """Whether pods reach the GPU through the host's shared memory."""
        return self.sharing == "mps"

    @property
    def zones(self) -> dict[str, bool]:
        """The zones that offer it, and whether each is open to every project."""
        return zones_offering(self.label, self.machine.name)

    @property
    def title(self) -> str:
        """What messages about its zones call it."""
        return f"The {self.accelerator.name} on {self.machine.name}"

    def price(self, mode: Mode, region: str) -> Price | None:
        """Price one node, without its boot disk."""
        return gpu_machine_price(self.accelerator, self.machine, mode, region)

    def request(self, gpus: int | None, path: str, findings: Findings) -> int:
        """Return the shares for one container, and report a request that the node would reject."""
        if self.needs_host_ipc:
            findings.note(path, "MPS needs hostIPC, which weakens isolation: run only pods that you trust there.")
        if gpus is not None and gpus > (limit := self.max_per_container):
            findings.error(
                f"{path}.gpus",
                f"A container on {self} can have {limit}, not {gpus}: the node would reject it. "
                f"Use {limit}, or a pool with larger shares.",
            )
            return limit
        return gpus or 1

    def __str__(self) -> str:
        parts = [f"{self.machine.accelerators} x {self.accelerator.name.upper()}"]
        if self.mig_profile:
            parts.append(f"MIG {self.mig_profile}")
        if self.sharing != "none":
            parts.append(f"{'MPS' if self.sharing == 'mps' else 'time-shared'} {self.clients} ways")
        return ", ".join(parts)


def plan_shares(args: SharedGpuNodePoolArgs, today: date, path: str, findings: Findings) -> GpuShares | None:
    """Choose the machine for some GPUs and check their sharing. Return None if they cannot work."""
    gpu = GPUS[args.gpu]
    if gpu.retires and gpu.retires <= today:
        findings.error(f"{path}.gpu", f"Google retired the {gpu.name} on {gpu.retires}. Use l4.")
        return None
    if gpu.retires:
        findings.warn(f"{path}.gpu", f"Google retires the {gpu.name} on {gpu.retires}. Move to l4 before then.")
    errors_before = len(findings.errors)
    machine = _machine(gpu, args, path, findings)
    _check_clients(gpu, args, path, findings)
    _check_mig(gpu, args, path, findings)
    if machine is None or len(findings.errors) > errors_before:
        return None
    return GpuShares(gpu, machine, args.sharing, args.clients_per_gpu or 1, args.mig_profile, args.driver_version)


def smallest_shares(gpu: Gpu) -> GpuShares:
    """Return a GPU unshared, on the smallest machine that is available on demand, if any is."""
    return GpuShares(gpu, min(gpu.machines, key=lambda machine: "on-demand" not in machine.modes))


def _machine(gpu: Gpu, args: SharedGpuNodePoolArgs, path: str, findings: Findings) -> Machine | None:
    named = [machine for machine in gpu.machines if machine.name == args.machine_type]
    count = args.gpus_per_node or (named[0].accelerators if named else 1)
    fitting = [machine for machine in gpu.machines if machine.accelerators == count]
    if not fitting:
        counts = ", ".join(map(str, sorted({machine.accelerators for machine in gpu.machines})))
        findings.error(f"{path}.gpus_per_node", f"No machine has {count} x {gpu.name}. Use {counts}.")
        return None
    machine = next((machine for machine in fitting if args.machine_type in (None, machine.name)), None)
    if machine is None:
        findings.error(
            f"{path}.machine_type",
            f"{args.machine_type} does not come with {count} x {gpu.name}. "
            f"Remove the key, or use one of {', '.join(machine.name for machine in fitting)}.",
        )
    elif machine.gpu_fraction < 1 and (args.sharing != "none" or args.mig_profile):
        findings.error(
            f"{path}.machine_type",
            f"{machine.name} has part of a GPU, which cannot be split again. Use {fitting[0].name}.",
        )
    return machine


def _check_clients(gpu: Gpu, args: SharedGpuNodePoolArgs, path: str, findings: Findings) -> None:
    limit = gpu.max_mps_clients if args.sharing == "mps" else MAX_CLIENTS
    clients, where = args.clients_per_gpu, f"{path}.clients_per_gpu"
    if args.sharing == "none":
        if clients not in (None, 1):
            findings.error(where, f"{clients} clients need a way to share. Set sharing to time-sharing or mps.")
    elif clients is None:
        findings.error(where, f"Say how many containers share each GPU under {args.sharing}: 2 to {limit}.")
    elif not 2 <= clients <= limit:
        findings.error(where, f"{args.sharing} on the {gpu.name} cannot have {clients} clients. Use 2 to {limit}.")


def _check_mig(gpu: Gpu, args: SharedGpuNodePoolArgs, path: str, findings: Findings) -> None:
    if args.mig_profile is None or args.mig_profile in gpu.mig_profiles:
        return
    if gpu.mig_profiles:
        fix = f"Use one of {', '.join(gpu.mig_profiles)}."
    else:
        with_mig = ", ".join(name for name, other in GPUS.items() if other.mig_profiles)
        fix = f"It has no MIG at all: use `sharing` instead, or one of {with_mig}."
    findings.error(f"{path}.mig_profile", f"The {gpu.name} has no profile {args.mig_profile}. {fix}")
