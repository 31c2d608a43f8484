"""Compute Engine machine types."""

from dataclasses import dataclass
from typing import Literal

from gke_ai.catalog.modes import ALL_MODES, Mode

# The first disk type of each list is the default.
ANY_PD = ("pd-balanced", "pd-standard", "pd-ssd")
SSD_PD = ("pd-balanced", "pd-ssd")
HYPERDISK = ("hyperdisk-balanced",)

LOCAL_SSD_GIB = 375


@dataclass(frozen=True)
class Machine:
    """A machine type, with a given number of accelerators."""

    name: str
    vcpus: int
    memory_gib: float
    disk_types: tuple[str, ...]
    accelerators: int = 0
    local_ssds: int = 0
    modes: tuple[Mode, ...] = ALL_MODES
    gpu_fraction: float = 1
    """How much of a physical GPU each of its GPUs is."""
    priced_per: Literal["accelerator", "vcpu", "machine"] = "accelerator"
    """What its row in prices.txt counts. A machine that is priced per vCPU pays for its GPUs as well."""
    uses_cpu_quota: bool = False
    """False for a machine that is built around an accelerator, whose quota covers the CPUs."""

    @property
    def series(self) -> str:
        """The name without its size: `a3-highgpu` for `a3-highgpu-8g`."""
        return self.name.rpartition("-")[0]


_N1_SIZES = (2, 4, 8, 16, 32, 64, 96)
_N2_SIZES = (2, 4, 8, 16, 32, 48, 64, 80, 96)

CPU_MACHINES = {
    f"{series}-{vcpus}": Machine(
        f"{series}-{vcpus}", vcpus, vcpus * gib_per_vcpu, ANY_PD, priced_per="vcpu", uses_cpu_quota=True
    )
    for series, gib_per_vcpu, sizes in (
        ("e2-standard", 4, (2, 4, 8, 16, 32)),
        ("n1-standard", 3.75, _N1_SIZES),
        ("n1-highmem", 6.5, _N1_SIZES),
        ("n2-standard", 4, _N2_SIZES),
        ("n2-highmem", 8, _N2_SIZES),
    )
    for vcpus in sizes
}
