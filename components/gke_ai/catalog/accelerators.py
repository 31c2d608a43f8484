"""Look-ups across GPUs and TPUs, by the names that Google reports."""

from gke_ai.catalog.gpus import GPUS
from gke_ai.catalog.machines import CPU_MACHINES
from gke_ai.catalog.tpus import TPUS

TPU_HOSTS = {host.machine.name: host for tpu in TPUS.values() for host in tpu.hosts}
"""By machine type."""
MACHINES = {
    **{machine.name: machine for gpu in GPUS.values() for machine in gpu.machines},
    **{name: host.machine for name, host in TPU_HOSTS.items()},
    **CPU_MACHINES,
}
QUOTAS = {gpu.accelerator_type: gpu.quota for gpu in GPUS.values()} | {
    host.label: host.quota for host in TPU_HOSTS.values()
}
"""By the node's accelerator label."""
