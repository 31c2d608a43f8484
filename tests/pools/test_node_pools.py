import pytest

import gke_ai
from gke_ai import testing
from tests.stack import FROM_ZERO, IMAGE, V5E, ZONE, holds, plan, pod, refusal, said


def section(keys):
    return "gpu_pools" if "gpu" in keys else "tpu_pools"


def pools(zone=ZONE, **keys):
    report = holds(cluster={"zone": zone}, **{section(keys): {"p": keys}})
    return [each.inputs for each in report.all("NodePool") if each.name != "ai-system"]


@pytest.mark.parametrize(
    ("generation", "topology", "zone", "machine", "nodes", "disk"),
    [
        ("v3", "2x2", ZONE, "ct3-hightpu-4t", 1, "pd-balanced"),
        ("v3", "4x4", ZONE, "ct3p-hightpu-4t", 4, "pd-balanced"),
        ("v4", "2x2x4", "us-central2-b", "ct4p-hightpu-4t", 4, "pd-balanced"),
        ("v5e", "1x1", ZONE, "ct5lp-hightpu-1t", 1, "pd-balanced"),
        ("v5e", "2x4", ZONE, "ct5lp-hightpu-8t", 1, "pd-balanced"),
        ("v5e", "16x16", ZONE, "ct5lp-hightpu-4t", 64, "pd-balanced"),
        ("v5p", "16x16x24", ZONE, "ct5p-hightpu-4t", 1536, "pd-balanced"),
        ("v6e", "2x4", "us-central1-b", "ct6e-standard-8t", 1, "hyperdisk-balanced"),
        ("v6e", "4x8", "us-central1-b", "ct6e-standard-4t", 8, "hyperdisk-balanced"),
        ("tpu7x", "2x2x1", "us-central1-c", "tpu7x-standard-4t", 1, "hyperdisk-balanced"),
    ],
)
def test_a_topology_decides_machine_size_disk_and_placement(generation, topology, zone, machine, nodes, disk):
    (pool,) = pools(zone, generation=generation, topology=topology)
    assert (pool["nodeConfig"]["machineType"], pool["nodeCount"], pool["nodeConfig"]["diskType"]) == (
        machine,
        nodes,
        disk,
    )
    assert pool.get("placementPolicy") == ({"type": "COMPACT", "tpuTopology": topology} if nodes > 1 else None)
    assert pool["nodeLocations"] == [zone]
    assert not pool["nodeConfig"].keys() & {"guestAccelerators", "taints"}


def test_a_new_shape_replaces_a_slice_since_the_provider_would_not_send_it():
    request = holds(tpu_pools={"p": {**V5E, "topology": "4x4"}}).one("NodePool", "p").request
    assert "placementPolicy.tpuTopology" in request.replaceOnChanges and request.deleteBeforeReplace


def test_machine_type_makes_2x4_from_two_hosts():
    (pool,) = pools(**V5E, machine_type="ct5lp-hightpu-4t")
    assert (pool["nodeCount"], pool["placementPolicy"]["tpuTopology"]) == (2, "2x4")


def test_multi_host_tpu7x_gets_a_workload_policy_named_for_its_shape():
    report = holds(cluster={"zone": "us-central1-c"}, tpu_pools={"p": {"generation": "tpu7x", "topology": "2x2x2"}})
    policy = report.one("ResourcePolicy").inputs
    assert policy["workloadPolicy"] == {"type": "HIGH_THROUGHPUT", "acceleratorTopology": "2x2x2"}
    assert policy["name"].endswith("2x2x2")
    placement = report.one("NodePool", "p").inputs["placementPolicy"]
    assert placement == {"type": "", "policyName": policy["name"], "tpuTopology": "2x2x2"}


def test_each_multi_host_slice_is_a_pool_that_has_all_its_nodes_or_none():
    first, second = pools(generation="v5e", topology="4x4", slices={"min": 1, "max": 2})
    assert (first["name"], first["nodeCount"], "autoscaling" in first) == ("p", 4, False)
    assert (second["name"], "nodeCount" in second) == ("p-s2", False)
    assert second["autoscaling"] == {"minNodeCount": 0, "maxNodeCount": 4, "locationPolicy": "ANY"}


def test_sizes_are_totals_across_zones():
    zones = [ZONE, "us-central1-b"]
    assert pools(gpu="l4", nodes=4, zones=zones)[0]["nodeCount"] == 2
    (scaled,) = pools(gpu="l4", nodes={"min": 1, "max": 3}, zones=zones)
    assert scaled["autoscaling"] == {"totalMinNodeCount": 1, "totalMaxNodeCount": 3, "locationPolicy": "ANY"}
    assert "nodeCount" not in scaled


@pytest.mark.parametrize(
    ("gpu", "count", "zone", "machine", "local_ssds"),
    [
        ("v100", 1, ZONE, "n1-standard-4", None),
        ("v100", 8, ZONE, "n1-standard-32", None),
        ("l4", 2, ZONE, "g2-standard-24", None),
        ("a100", 16, ZONE, "a2-megagpu-16g", None),
        ("a100-80gb", 2, ZONE, "a2-ultragpu-2g", 2),
        ("h100", 8, ZONE, "a3-highgpu-8g", 16),
        ("h100-mega", 8, ZONE, "a3-megagpu-8g", 16),
        ("h200", 8, "us-central1-b", "a3-ultragpu-8g", 32),
        ("b200", 8, "us-central1-b", "a4-highgpu-8g", 32),
        ("rtx-pro-6000", 2, "us-central1-b", "g4-standard-96", None),
    ],
)
def test_a_gpu_and_its_count_decide_the_machine(gpu, count, zone, machine, local_ssds):
    config = pools(zone, gpu=gpu, gpus_per_node=count)[0]["nodeConfig"]
    assert config["machineType"] == machine
    assert config.get("ephemeralStorageLocalSsdConfig", {}).get("localSsdCount") == local_ssds
    (accelerator,) = config["guestAccelerators"]
    assert (accelerator["count"], accelerator["gpuDriverInstallationConfig"]) == (count, {"gpuDriverVersion": "LATEST"})


def test_mig_with_sharing_gets_a_pod_slot_for_every_share():
    (pool,) = pools(gpu="h100", gpus_per_node=8, mig_profile="1g.10gb", sharing="time-sharing", clients_per_gpu=4)
    accelerator = pool["nodeConfig"]["guestAccelerators"][0]
    assert accelerator["gpuPartitionSize"] == "1g.10gb"
    assert accelerator["gpuSharingConfig"] == {"gpuSharingStrategy": "TIME_SHARING", "maxSharedClientsPerGpu": 4}
    assert pool["maxPodsPerNode"] >= 8 * 7 * 4 + 12


def test_flex_start_gets_its_companion_fields():
    (pool,) = pools(gpu="l4", capacity="flex-start")
    assert (pool["nodeConfig"]["flexStart"], pool["nodeConfig"]["spot"]) == (True, False)
    assert pool["nodeConfig"]["reservationAffinity"] == {"consumeReservationType": "NO_RESERVATION"}
    assert (pool["management"]["autoRepair"], pool["initialNodeCount"]) == (False, 0)
    assert "queuedProvisioning" not in pool


def test_naming_a_reservation_is_enough_to_use_it():
    config = pools(gpu="l4", reservation="ours")[0]["nodeConfig"]
    assert (config["spot"], config["reservationAffinity"]["values"]) == (False, ["ours"])


def test_the_default_modes_leave_out_what_the_hardware_lacks():
    assert pools(generation="v3", topology="2x2")[0]["nodeConfig"]["spot"] is False


def test_upgrades_need_no_spare_accelerator():
    assert pools(**V5E)[0]["upgradeSettings"] == {"maxSurge": 0, "maxUnavailable": 1}


def test_fallback_makes_a_pool_for_each_mode_and_pods_select_only_what_gke_allows_beside_a_class():
    pool = {"gpu": "l4", "nodes": {"min": 1, "max": 2}, "fallback": True}
    report = holds(gpu_pools={"p": pool}, workloads={"w": {"pool": "p", "image": IMAGE}})
    sizes = [report.one("NodePool", name).inputs["autoscaling"] for name in ("p", "p-on-demand")]
    assert [(size["totalMinNodeCount"], size["totalMaxNodeCount"]) for size in sizes] == [(1, 2), (0, 2)]
    assert pod(report, "w")["nodeSelector"] == {"gke-ai/pool": "p", "cloud.google.com/compute-class": "pool-p"}
    assert report.waits_for(report.one("Deployment"), report.one("ComputeClass"))


@pytest.mark.parametrize(
    ("keys", "key", "fix"),
    [
        ({**V5E, "machine_type": "ct5lp-hightpu-1t"}, "machine_type", "ct5lp-hightpu-8t"),
        ({**V5E, "zones": ["us-central1-b"]}, "zones", "It is in us-central1-a"),
        ({**V5E, "zones": ["us-west4-a"]}, "zones", "outside the cluster's region"),
        ({**V5E, "disk_type": "pd-standard"}, "disk_type", "pd-balanced or pd-ssd"),
        ({**V5E, "max_pods_per_node": 300}, "max_pods_per_node", "13 to 256"),
        ({**V5E, "taints": [{"key": "a"}, {"key": "a", "value": "b"}]}, "taints", "Keep one"),
        ({**V5E, "slices": 1, "fallback": True}, "slices", "{min: 0, max: 1}"),
        ({**V5E, "slices": FROM_ZERO, "capacity": "spot", "fallback": True}, "fallback", "second mode"),
        ({"generation": "v3", "topology": "2x2", "capacity": "spot"}, "capacity", "on-demand"),
        ({"generation": "v3", "topology": "4x4", "zones": [ZONE, "us-central1-b"]}, "zones", "one zone"),
        ({"gpu": "l4", "gpus_per_node": 3}, "gpus_per_node", "1, 2, 4, 8"),
        ({"gpu": "l4", "gpus_per_node": 2, "machine_type": "g2-standard-8"}, "machine_type", "g2-standard-24"),
        ({"gpu": "a100", "machine_type": "n1-highmem-8"}, "machine_type", "a2-highgpu-1g"),
        ({"gpu": "l4", "mig_profile": "1g.5gb"}, "mig_profile", "no MIG"),
        ({"gpu": "a100", "mig_profile": "1g.10gb"}, "mig_profile", "1g.5gb"),
        ({"gpu": "l4", "sharing": "mps", "clients_per_gpu": 49}, "clients_per_gpu", "2 to 48"),
        ({"gpu": "l4", "sharing": "mps"}, "clients_per_gpu", "2 to 48"),
        ({"gpu": "l4", "clients_per_gpu": 4}, "clients_per_gpu", "Set sharing"),
        ({"gpu": "p100"}, "gpu", "retired"),
        ({"gpu": "h100", "capacity": "on-demand"}, "capacity", "spot or flex-start"),
        ({"gpu": "l4", "capacity": "spot", "reservation": "ours"}, "reservation", "remove this key"),
        ({"gpu": "l4", "capacity": "reservation"}, "reservation", "Give the reservation's name"),
        ({"gpu": "l4", "capacity": "flex-start", "nodes": 2}, "nodes", "{min: 0, max: 2}"),
        ({"gpu": "l4", "nodes": 1, "zones": [ZONE, "us-central1-b"]}, "nodes", "does not divide"),
    ],
)
def test_a_pool_that_cannot_work_is_refused_with_the_fix(keys, key, fix):
    assert fix in refusal(f"{section(keys)}.p.{key}", **{section(keys): {"p": keys}})


def test_too_many_node_pools_are_refused_before_they_are_all_worked_out():
    huge = {f"p{n}": {**V5E, "topology": "4x4", "slices": 256} for n in range(500)}
    assert "limit of 2000 node pools" in str(plan(tpu_pools=huge).errors)


def test_a_regional_cluster_needs_zones_and_is_told_which():
    assert "us-central1-a" in refusal("tpu_pools.p.zones", cluster={}, tpu_pools={"p": V5E})


def test_an_unlisted_zone_can_be_insisted_on_and_stays_unchecked():
    report = holds(tpu_pools={"p": {**V5E, "zones": ["us-central1-b"], "allow_unlisted_zone": True}})
    assert "tpu_pools.p.zones" in said(report.findings.unchecked)


@pytest.mark.parametrize(
    ("name", "keys", "fix"),
    [
        ("primaryNodes", V5E, "Rename it to primarynodes"),
        ("a" * 40, V5E, "up to 39"),
        ("a" * 30, {**V5E, "fallback": True}, "up to 29"),
        ("system", V5E, "must be unique within cluster ai"),
    ],
)
def test_the_final_name_is_checked(name, keys, fix):
    assert fix in refusal(f"tpu_pools.{name}", tpu_pools={name: keys})


def test_a_pool_tells_its_shares_and_places_a_users_own_pod():
    seen = {}

    def program():
        cluster = gke_ai.GkeCluster("ai", gke_ai.GkeClusterArgs(zone=ZONE))
        args = gke_ai.SharedGpuNodePoolArgs(gpu="l4", sharing="mps", clients_per_gpu=6, taints=[gke_ai.Taint(key="ml")])
        pool = gke_ai.SharedGpuNodePool("p", args, cluster=cluster)
        own = {"containers": [{"name": "c", "resources": {"requests": {"cpu": "1"}}}, {"name": "sidecar"}]}
        seen.update(shares=pool.shares_per_node, share=pool.share(2), pod=pool.placement(gpus=2).apply(own))
        pool.placement(gpus=7)

    assert "can have 6, not 7" in testing.plan(program).errors["gpu_pools.p.gpus"]
    assert (seen["shares"], seen["share"].memory_mib, seen["pod"]["hostIPC"]) == (6, 7678, True)
    first, sidecar = seen["pod"]["containers"]
    assert first["resources"] == {"requests": {"cpu": "1", "nvidia.com/gpu": "2"}, "limits": {"nvidia.com/gpu": "2"}}
    assert sidecar == {"name": "sidecar"}
    assert {toleration["key"] for toleration in seen["pod"]["tolerations"]} == {"ml", "nvidia.com/gpu"}


@pytest.mark.parametrize(("mode", "duration"), [("flex-start", "604800s"), ("spot", None)])
def test_what_gke_may_fill_in_cannot_replace_a_pool(mode, duration):
    report = holds(gpu_pools={"p": {"gpu": "l4", "nodes": {"min": 0, "max": 1}, "capacity": [mode]}})
    pool = report.one("NodePool", "p")
    assert pool.inputs["nodeConfig"].get("maxRunDuration") == duration
    assert ("nodeConfig.maxRunDuration" in pool.request.ignoreChanges) == bool(duration)
    assert "nodeConfig.advancedMachineFeatures" in pool.request.ignoreChanges
