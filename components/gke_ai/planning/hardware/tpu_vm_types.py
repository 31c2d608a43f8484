"""From an accelerator type, such as v5litepod-8, to the TPU VM that it names."""

from dataclasses import dataclass

from gke_ai.catalog.quotas import QuotaPair
from gke_ai.catalog.tpus import TPUS, TpuVmSeries
from gke_ai.catalog.zones import zones_offering
from gke_ai.planning.findings import Findings

VM_SERIES = {name: tpu.vm for name, tpu in TPUS.items() if tpu.vm}
"""By generation."""


@dataclass(frozen=True)
class TpuVmType:
    """One size of one generation."""

    generation: str
    series: TpuVmSeries
    size: int

    @property
    def name(self) -> str:
        """The accelerator type, as Google spells it."""
        return f"{self.series.prefix}-{self.size}"

    @property
    def chips(self) -> int:
        """How many chips it has in all."""
        return self.size // self.series.units_per_chip

    @property
    def hosts(self) -> int:
        """How many workers it has."""
        return 1 if self.size <= 8 else self.chips // 4

    @property
    def catalog_item(self) -> str:
        """Its name in prices.txt."""
        return f"{self.generation}-pod" if self.hosts > 1 and self.series.pods_listed_apart else self.generation

    @property
    def zones(self) -> dict[str, bool]:
        """The zones that offer it, and whether each is open to every project."""
        return zones_offering(f"vm-{self.catalog_item}")

    @property
    def quota(self) -> QuotaPair:
        """The quotas that count its size."""
        return self.series.pod_quota if self.hosts > 1 else self.series.single_host_quota


def parse_vm_type(text: str, path: str, findings: Findings) -> TpuVmType | None:
    """Return the type that `text` names, or report an error."""
    prefix, _, size = text.replace("_", "-").rpartition("-")
    generation = next((name for name, series in VM_SERIES.items() if prefix in (series.prefix, name)), None)
    if generation is None:
        examples = ", ".join(f"{series.prefix}-8" for series in VM_SERIES.values())
        fix = f"Use one such as {examples}. {' and '.join(sorted(TPUS.keys() - VM_SERIES))} exists only in node pools."
    elif size not in map(str, (series := VM_SERIES[generation]).sizes):
        sizes = ", ".join(map(str, series.sizes[:8])) + (", ..." if len(series.sizes) > 8 else "")
        fix = f"The sizes of {series.prefix} are {sizes}."
    else:
        return TpuVmType(generation, series, int(size))
    findings.error(f"{path}.accelerator_type", f"There is no TPU VM of type {text}. {fix}")
    return None
