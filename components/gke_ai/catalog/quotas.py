"""The names of Google's quotas.

From Google Cloud's "Allocation quotas", "Deploy TPU workloads in GKE" and "Cloud TPU quotas" pages
(CC BY 4.0), as of October 2026. Google documents no quota ids: they come from public listings,
or follow their pattern. An id that a project does not list is reported as unknown.
"""

from typing import Literal, NamedTuple

COMPUTE = "compute.googleapis.com"
CLOUD_TPU = "tpu.googleapis.com"


class Metric(NamedTuple):
    """One quota."""

    name: str
    """As Google's errors spell it."""
    unit: str
    quota_id: str
    """Its id in the Cloud Quotas API."""
    family: str = ""
    """The value of the `gpu_family` or `tpu_family` dimension, where the quota has one."""
    scope: Literal["zone", "region", "global"] = "region"
    service: str = COMPUTE
    has_usage: bool = False
    """Whether Compute Engine's own API reports it. The rest need Cloud Quotas and Monitoring."""

    def __str__(self) -> str:
        return f"{self.name} for {self.family}" if self.family else self.name


class QuotaPair(NamedTuple):
    """What on-demand capacity uses, and what spot and flex-start use. None where Google has none."""

    standard: Metric | None
    preemptible: Metric | None
    spot_may_use_standard: bool = False
    """Whether a project that was never granted preemptible quota runs spot on the standard one."""
    successor: Metric | None = None
    """The family quota that Google is moving `standard` to. It binds once a project has a row that names it."""
    all_regions: Metric | None = None
    """A cap across regions, for every mode."""


def _regional(name: str, unit: str, *, family: str = "", has_usage: bool = False) -> Metric:
    quota_id = f"{name.replace('_', '-')}-per-project-region"
    return Metric(name, unit, quota_id, family, has_usage=has_usage)


def _global(name: str, unit: str) -> Metric:
    return Metric(name, unit, f"{name.replace('_', '-')}-per-project", scope="global", has_usage=True)


FAMILY_METRICS = ("GPUS_PER_GPU_FAMILY", "TPUS_PER_TPU_FAMILY")

GPUS_ALL_REGIONS = _global("GPUS_ALL_REGIONS", "GPUs")
CPUS_ALL_REGIONS = _global("CPUS_ALL_REGIONS", "vCPUs")
INSTANCES = _regional("INSTANCES", "VMs", has_usage=True)

_SSD = _regional("SSD_TOTAL_GB", "GB of disk", has_usage=True)
DISKS = {
    "pd-standard": _regional("DISKS_TOTAL_GB", "GB of disk", has_usage=True),
    "pd-balanced": _SSD,
    "pd-ssd": _SSD,
    "hyperdisk-balanced": _regional("HDB_TOTAL_GB", "GB of disk"),
}

ANY_MODE = frozenset({GPUS_ALL_REGIONS, CPUS_ALL_REGIONS, INSTANCES, *DISKS.values()})
"""The quotas that spot and on-demand capacity share."""


def cpu(machine_type: str) -> QuotaPair:
    """Name the vCPU quotas of a general-purpose machine."""
    series = machine_type.split("-")[0]
    standard = _regional("CPUS" if series in ("n1", "e2") else f"{series.upper()}_CPUS", "vCPUs", has_usage=True)
    preemptible = _regional("PREEMPTIBLE_CPUS", "vCPUs", has_usage=True)
    return QuotaPair(standard, preemptible, spot_may_use_standard=True, all_regions=CPUS_ALL_REGIONS)


def gpu(model: str, *, moving_to_family: bool = False) -> QuotaPair:
    """Name the quotas of a GPU that has a metric of its own."""
    standard = _regional(f"NVIDIA_{model}_GPUS", "GPUs", has_usage=True)
    family = gpu_family(model, spot_has_usage=True)
    return family._replace(standard=standard, successor=family.standard if moving_to_family else None)


def gpu_family(model: str, *, spot_has_usage: bool = False) -> QuotaPair:
    """Name the quotas of a GPU whose on-demand quota is one family of a shared metric."""
    standard = _regional("GPUS_PER_GPU_FAMILY", "GPUs", family=f"NVIDIA_{model}")
    preemptible = _regional(f"PREEMPTIBLE_NVIDIA_{model}_GPUS", "GPUs", has_usage=spot_has_usage)
    return QuotaPair(standard, preemptible, spot_may_use_standard=True, all_regions=GPUS_ALL_REGIONS)


def spot_only_gpu(model: str) -> QuotaPair:
    """Name the quota of a GPU that is not sold on demand."""
    return gpu_family(model)._replace(standard=None, spot_may_use_standard=False)


def tpu(name: str, *, has_usage: bool) -> QuotaPair:
    """Name the quotas of TPU nodes that have a metric of their own."""
    standard, preemptible = (_regional(each, "chips", has_usage=has_usage) for each in (name, f"PREEMPTIBLE_{name}"))
    return QuotaPair(standard, preemptible)


def tpu_family(family: str, *, spot: str | None = None) -> QuotaPair:
    """Name the quotas of TPU nodes whose on-demand quota is one family of a shared metric."""
    standard = _regional("TPUS_PER_TPU_FAMILY", "chips", family=family)
    return QuotaPair(standard, _regional(spot, "chips") if spot else None)


def tpu_vm(stem: str) -> QuotaPair:
    """Name the Cloud TPU API's quotas, which are by zone. "Preemptible" goes in the braces of `stem`."""
    ids = [f"{stem.format(kind)}PerProjectPerZoneForTPUAPI" for kind in ("", "Preemptible")]
    standard, preemptible = (Metric(name, "cores", name, scope="zone", service=CLOUD_TPU) for name in ids)
    return QuotaPair(standard, preemptible)


def regional_twin(zonal: Metric) -> Metric:
    """Name the cap on a Cloud TPU quota for the whole region, which some projects have."""
    quota_id = zonal.quota_id.replace("PerZone", "PerRegion")
    return zonal._replace(name=quota_id, quota_id=quota_id, scope="region")
