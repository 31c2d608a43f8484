"""Google's quota replies and the allocator's demands, in short."""

from gke_ai.planning.quota.allocator import Allocation, allocate
from gke_ai.planning.quota.demand import Demand, NodeFootprint
from gke_ai.planning.quota.limits import Quotas

REGION = "us-central1"
V5E_SPOT, V5E = "PREEMPTIBLE_TPU_LITE_PODSLICE_V5", "TPU_LITE_PODSLICE_V5"
L4_SPOT, L4 = "PREEMPTIBLE_NVIDIA_L4_GPUS", "NVIDIA_L4_GPUS"
AMPLE = dict.fromkeys(["CPUS", "PREEMPTIBLE_CPUS", "SSD_TOTAL_GB", "INSTANCES"], 10**7)


def _quotas(figures):
    pairs = {name: value if isinstance(value, tuple) else (value, 0) for name, value in figures.items()}
    return [{"metric": name, "limit": float(limit), "usage": float(used)} for name, (limit, used) in pairs.items()]


def region(figures, name=REGION):
    """Each figure is a limit, or a limit and its usage."""
    return {"kind": "compute#region", "name": name, "quotas": _quotas(AMPLE | figures)}


def project(**figures):
    return {"kind": "compute#project", "name": "acme", "quotas": _quotas({"NETWORKS": 5, **figures})}


def quotas(figures, *more, **across_regions):
    return Quotas.from_replies([region(figures), project(**across_regions), *more])


def row(value, locations=(REGION,), **dimensions):
    details = {"value": str(value)} if value else {}
    return {"details": details, "applicableLocations": list(locations)} | (
        {"dimensions": dimensions} if dimensions else {}
    )


def info(quota_id, *rows, metric="compute.googleapis.com/some_metric"):
    return {"quotaId": quota_id, "metric": metric, "dimensionsInfos": list(rows)}


def series(metric, used, location=REGION):
    kind = "serviceruntime.googleapis.com/quota/allocation/usage"
    return _series(kind, {"quota_metric": metric}, used, location)


def family_series(name, used, **labels):
    return _series(f"compute.googleapis.com/quota/{name}/usage", labels, used, REGION)


def _series(kind, labels, used, location):
    points = [{"value": {"int64Value": str(value)}} for value in (used, 999)]  # Newest first.
    entry = {"metric": {"type": kind, "labels": labels}, "resource": {"labels": {"location": location}}}
    return {"timeSeries": [entry | {"points": points}]}


def v5e(chips=8):
    return NodeFootprint(REGION, f"ct5lp-hightpu-{chips}t", 24, "pd-balanced", 100, "tpu-v5-lite-podslice", chips)


def l4(gpus=1, where=REGION):
    return NodeFootprint(where, "g2-standard-96", 96, "pd-balanced", 100, "nvidia-l4", gpus)


def t4(gpus=1):
    return NodeFootprint(REGION, "n1-standard-4", 4, "pd-balanced", 100, "nvidia-tesla-t4", gpus)


def cpu(machine_type="e2-standard-4", disk_type="pd-balanced"):
    return NodeFootprint(REGION, machine_type, 4, disk_type, 100)


def demand(path, unit, modes="spot on-demand", needed=1, max_units=None, **more):
    return Demand(path, unit, tuple(modes.split()), needed, needed if max_units is None else max_units, **more)


class InTurn:
    """Allocates as a program of lone components does: each call builds on the one before."""

    def __init__(self, known):
        self.known, self._so_far = known, Allocation()

    def assign(self, demands, findings):
        self._so_far, choices = allocate(demands, self.known, self._so_far, findings)
        return choices
