"""What a pod must say to run on a pool."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gke_ai.planning.hardware.tpu_slices import TpuSlice
from gke_ai.planning.pools.pool import Pool, system_taint

_MODE_LABELS = {"spot": "cloud.google.com/gke-spot", "flex-start": "cloud.google.com/gke-flex-start"}


@dataclass(frozen=True)
class Placement:
    """The parts of a pod spec that put a pod on a pool and give it its accelerators."""

    node_selector: dict[str, str]
    tolerations: list[dict[str, str]]
    devices: dict[str, str]
    """For the requests and limits of one container."""
    host_ipc: bool

    def apply(self, pod_spec: Mapping[str, Any]) -> dict[str, Any]:
        """Return a copy of a pod spec that runs on the pool.

        :param pod_spec: A spec in Kubernetes' own camelCase. Its first container gets the devices.
        """
        first, *others = pod_spec["containers"]
        resources = dict(first.get("resources", {}))
        if self.devices:
            resources |= {kind: {**resources.get(kind, {}), **self.devices} for kind in ("requests", "limits")}
        return {
            **pod_spec,
            "containers": [{**first, "resources": resources}, *others],
            "nodeSelector": {**pod_spec.get("nodeSelector", {}), **self.node_selector},
            "tolerations": [*pod_spec.get("tolerations", []), *self.tolerations],
            **({"hostIPC": True} if self.host_ipc else {}),
        }


def place(pool: Pool, devices: int) -> Placement:
    """Place a pod that takes this many of the pool's chips or GPU shares."""
    hardware, taints = pool.hardware, pool.all_taints
    selector = pool.selector_labels
    if not pool.fallback and pool.mode in _MODE_LABELS:
        selector[_MODE_LABELS[pool.mode]] = "true"
    if hardware:
        taints.append(system_taint(hardware.resource, "present"))
        # Beside a compute class, GKE refuses its mode and GPU labels, and still wants the TPU ones.
        if devices and (isinstance(hardware, TpuSlice) or not pool.fallback):
            selector |= hardware.node_labels
    return Placement(
        node_selector=selector,
        tolerations=[
            {"key": taint.key, "operator": "Equal", "value": taint.value, "effect": taint.effect} for taint in taints
        ],
        devices={hardware.resource: str(devices)} if hardware and devices else {},
        host_ipc=bool(devices) and hardware is not None and hardware.needs_host_ipc,
    )
