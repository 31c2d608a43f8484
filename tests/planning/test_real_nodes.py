"""The plan's nodes and the rig's, beside figures from real ones."""

from pathlib import Path

import pytest
import yaml

from gke_ai.catalog.accelerators import MACHINES
from gke_ai.planning.scheduling.nodes import DAEMON_SETS, free_for_pods
from tests.rig import nodes

GIB = 2**30
UNITS = {"m": 1, "Ki": 2**10, "Mi": 2**20, "Gi": GIB}
REPORTS = yaml.safe_load(Path(__file__).with_name("real_nodes.yaml").read_text())
REAL = {machine: figures for report in REPORTS for machine, figures in report["nodes"].items()}
# The part of each real figure that an estimate may fall short by.
SHORTFALL = {"cpu": 0, "memory": 0.012, "ephemeral-storage": 0.005}


def amount(quantity):
    """In millicores or bytes."""
    number = str(quantity).rstrip("mKMGi")
    return float(number) * UNITS.get(str(quantity).removeprefix(number), 1)


def planned(machine, disk_gb):
    free = free_for_pods(MACHINES[machine], 0, disk_gb, 110)
    # A node's allocatable figures include what its DaemonSets go on to request.
    return {
        "cpu": free.millicores + DAEMON_SETS.millicores,
        "memory": free.memory + DAEMON_SETS.memory,
        "ephemeral-storage": free.storage,
    }


def in_the_rig(machine, disk_gb):
    config = {"machineType": machine, "diskSizeGb": disk_gb, "diskType": "hyperdisk-balanced"}
    [node] = nodes.nodes({"name": "pool", "location": "us-central1-a", "nodeCount": 1, "nodeConfig": config})
    free = node["status"]["allocatable"]
    return {
        "cpu": amount(free["cpu"]) + nodes.DAEMON_SETS["cpu"],
        "memory": amount(free["memory"]) + nodes.DAEMON_SETS["memory"] * UNITS["Mi"],
        "ephemeral-storage": amount(free["ephemeral-storage"]),
    }


@pytest.fixture(params=[planned, in_the_rig])
def allocatable(request):
    return request.param


@pytest.mark.parametrize(
    ("machine", "resource"), [(machine, key) for machine in REAL for key in REAL[machine] if key != "disk_gb"]
)
def test_a_node_offers_no_more_than_a_real_one_and_little_less(allocatable, machine, resource):
    estimate = allocatable(machine, REAL[machine].get("disk_gb", 200))[resource]
    assert 1 - SHORTFALL[resource] <= estimate / amount(REAL[machine][resource]) <= 1


# No report shows other disks. GKE reserves whole GiB of them, and Google measured
# the bytes that the image and the file system take from them:
# https://github.com/GoogleCloudPlatform/cluster-autoscaler/blob/7d250507339b3a7583b380349f217ea191ff15ff/config/os-reserved.yaml
# https://github.com/kubernetes/autoscaler/blob/2698fa8586390de1f3e35e31c01e8f8a3b8b6408/cluster-autoscaler/cloudprovider/gce/reserved.go
@pytest.mark.parametrize(
    ("machine", "size_gib", "overhead", "reserved_gib"),
    [
        ("g2-standard-4", 15, 4_731_506_688, 7),
        ("g2-standard-4", 1000, 21_279_993_856, 100),
        ("g2-standard-4", 10000, 172_290_314_240, 100),
        ("a2-ultragpu-1g", 375, 7_289_472 * 1024, 50),
        ("a2-ultragpu-2g", 750, 13_725_224 * 1024, 75),
        ("a2-ultragpu-4g", 1500, 26_332_924 * 1024, 100),
        ("a2-ultragpu-8g", 3000, 51_556_096 * 1024, 100),
    ],
)
def test_storage_follows_the_measured_size_of_the_file_system(allocatable, machine, size_gib, overhead, reserved_gib):
    after_eviction_threshold = (size_gib * GIB - overhead) * 0.9
    real = after_eviction_threshold - reserved_gib * GIB
    assert 0.98 <= allocatable(machine, size_gib)["ephemeral-storage"] / real <= 1
