from dataclasses import replace

import pytest

from gke_ai.catalog.tpus import TPUS
from gke_ai.planning.findings import Findings
from gke_ai.planning.quota.demand import ExistingCapacity, NodeFootprint, TpuVmFootprint
from gke_ai.planning.quota.limits import Quotas, Unreadable
from gke_ai.planning.quota.replies import Source
from tests.planning.quota_replies import (
    L4,
    L4_SPOT,
    REGION,
    V5E,
    V5E_SPOT,
    InTurn,
    cpu,
    demand,
    info,
    l4,
    project,
    quotas,
    region,
    row,
    t4,
    v5e,
)


def plan(known, *demands):
    findings = Findings()
    allocator = known if isinstance(known, InTurn) else InTurn(known)
    return {path: choice.mode for path, choice in allocator.assign(demands, findings).items()}, findings


def only(findings):
    (finding,) = findings
    return str(finding)


def live(wanted, mode, running, committed):
    return replace(wanted, live_mode=mode, existing=(ExistingCapacity(wanted.unit, mode, running, committed),))


@pytest.mark.parametrize(
    ("spot", "mode", "reason"),
    [
        (8, "spot", "it is the first choice, and 8 of 8 chips are free"),
        (
            (8, 4),
            "on-demand",
            f"spot quota ({V5E_SPOT}) leaves 4 of the 8 chips needed, and 8 of 8 on-demand chips are free",
        ),
    ],
)
def test_the_first_mode_that_fits_is_chosen(spot, mode, reason):
    findings = Findings()
    choice = InTurn(quotas({V5E_SPOT: spot, V5E: 8})).assign([demand("a", v5e())], findings)["a"]
    assert (choice.mode, choice.reason, findings) == (mode, reason, Findings())


def test_a_refusal_gives_the_arithmetic_the_metrics_and_the_link():
    modes, findings = plan(quotas({V5E_SPOT: 4, V5E: 0}), demand("a", v5e(), hint="Or use 2x2."))
    assert modes == {"a": "spot"}
    assert only(findings.errors) == (
        f"a.capacity: 8 chips needed in us-central1. Spot has 4 of 4 free ({V5E_SPOT}), "
        f"on-demand 0 of 0 ({V5E}). Or use 2x2. "
        "Ask for 4 more spot chips: https://console.cloud.google.com/iam-admin/quotas"
        "?service=compute.googleapis.com&metric=compute.googleapis.com%2Fpreemptible_tpu_lite_podslice_v5"
    )


def test_an_earlier_pool_gives_way_to_one_with_no_other_mode():
    modes, findings = plan(quotas({V5E_SPOT: 8, V5E: 8}), demand("a", v5e()), demand("b", v5e(), "spot"))
    assert (modes, findings) == ({"a": "on-demand", "b": "spot"}, Findings())


def test_pools_that_only_fail_together_are_listed_without_bystanders():
    pools = [demand(path, v5e()) for path in ("one", "two", "six")]
    bystanders = [demand("booked", v5e(), "spot reservation"), demand("gpus", l4())]
    modes, findings = plan(quotas({V5E_SPOT: 12, V5E: 12, L4_SPOT: 1}), *pools, *bystanders)
    message = only(findings.errors)
    assert message.startswith("one.capacity: one, six and two each fit the quota alone, but not together.")
    assert "8 + 8 + 8 = 24 chips" in message
    assert f"Ask for 12 more chips ({V5E_SPOT})" in message
    assert modes["booked"] == "reservation"


@pytest.mark.parametrize(
    ("unit", "figures", "across_regions", "expected"),
    [
        (l4(), {}, {"GPUS_ALL_REGIONS": 0}, "a.capacity: 2 GPUs needed across all regions (2 nodes x 1)."),
        (t4(), {"CPUS": 7}, {}, "a.capacity: 8 vCPUs needed in us-central1 (2 nodes x 4)."),
        (cpu(), {"CPUS": (24, 20)}, {}, "has 4 of 24 free (CPUS)"),
        (cpu(), {}, {"CPUS_ALL_REGIONS": 4}, "a: 8 vCPUs needed across all regions"),
        (cpu("n2-highmem-4"), {"N2_CPUS": 0}, {}, "(N2_CPUS)"),
        (cpu(), {"SSD_TOTAL_GB": 150}, {}, "Ask for 50 more GB of disk"),
        (cpu(disk_type="pd-standard"), {"DISKS_TOTAL_GB": 0}, {}, "(DISKS_TOTAL_GB)"),
        (cpu(disk_type="hyperdisk-balanced"), {"HDB_TOTAL_GB": 0}, {}, "(HDB_TOTAL_GB)"),
        (cpu(), {"INSTANCES": 1}, {}, "Ask for 1 more VM:"),
    ],
)
def test_every_quota_that_a_node_touches_is_checked(unit, figures, across_regions, expected):
    _, findings = plan(quotas(figures, **across_regions), demand("a", unit, "on-demand", 2))
    assert expected in only(findings.errors)


def test_all_shortfalls_come_in_one_refusal():
    _, findings = plan(quotas({L4: 0, "SSD_TOTAL_GB": 0}, GPUS_ALL_REGIONS=0), demand("a", l4(), "on-demand"))
    assert only(findings.errors).count("Ask for") == 3


def test_the_cap_across_regions_is_shared_by_regions():
    known = quotas({L4_SPOT: 8}, region({L4_SPOT: 8}, "us-east1"), GPUS_ALL_REGIONS=1)
    _, findings = plan(known, demand("a", l4()), demand("b", l4(where="us-east1")))
    assert "1 + 1 = 2 GPUs across all regions" in only(findings.errors)


def test_accelerator_machines_need_no_cpu_quota():
    known = quotas({L4: 1, V5E: 8, "CPUS": 0}, CPUS_ALL_REGIONS=0)
    assert plan(known, demand("a", l4(), "on-demand"), demand("b", v5e(), "on-demand"))[1] == Findings()


def test_a_reservation_needs_only_its_disks():
    wanted = demand("a", t4(), "reservation")
    assert plan(quotas({"NVIDIA_T4_GPUS": 0, "CPUS": 0}, GPUS_ALL_REGIONS=0), wanted)[1] == Findings()
    assert "SSD_TOTAL_GB" in only(plan(quotas({"SSD_TOTAL_GB": 0}), wanted)[1].errors)


def test_flex_start_draws_on_the_spot_quota():
    modes, _ = plan(quotas({V5E_SPOT: 8, V5E: 8}), demand("a", v5e(), "flex-start on-demand"), demand("b", v5e()))
    assert modes == {"a": "flex-start", "b": "on-demand"}


def test_spot_gpus_run_on_standard_quota_where_there_is_no_spot_quota():
    modes, findings = plan(quotas({L4_SPOT: 0, L4: 1}), demand("a", l4()))
    assert (modes, findings.errors) == ({"a": "spot"}, [])
    assert f"spot was checked against {L4}" in only(findings.warnings)
    assert plan(quotas({L4_SPOT: 0, L4: 1}), demand("a", l4()), demand("b", l4(), "on-demand"))[1].errors
    assert f"{L4_SPOT} is 0" in only(plan(quotas({L4_SPOT: 0, L4: 0}), demand("a", l4()))[1].errors)


def test_spot_quota_that_is_used_up_does_not_fall_back():
    assert plan(quotas({L4_SPOT: (1, 1), L4: 8}), demand("a", l4(), "spot"))[1].errors


def test_spot_tpus_never_run_on_standard_quota():
    assert plan(quotas({V5E_SPOT: 0, V5E: 8}), demand("a", v5e(), "spot"))[1].errors


@pytest.mark.parametrize(("family", "refused"), [("NVIDIA_L4", True), ("NVIDIA_H100", False)])
def test_l4_follows_the_family_quota_once_a_row_names_it(family, refused):
    families = info("GPUS-PER-GPU-FAMILY-per-project-region", row(1, gpu_family=family), row(0))
    _, findings = plan(quotas({L4: 8}, families), demand("a", l4(2), "on-demand"))
    assert bool(findings.errors) == refused


def test_a_single_host_v5e_vm_draws_on_the_serving_quota():
    zone = f"{REGION}-a"
    known = Quotas.from_replies(
        info(f"TPUV5sLitepod{kind}PerProjectPerZoneForTPUAPI", row(limit, [zone]))
        for kind, limit in (("", 512), ("Serving", 4))
    )
    one_host, pod = (
        TpuVmFootprint(zone, TPUS["v5e"].vm.single_host_quota, 8),
        TpuVmFootprint(zone, TPUS["v5e"].vm.pod_quota, 16),
    )
    _, findings = plan(known, demand("a", one_host, "on-demand"), demand("b", pod, "on-demand"))
    assert "a.capacity: 8 cores needed in us-central1-a" in only(findings.errors)
    assert "LitepodServing" in only(findings.errors)


def test_tpu_vms_in_two_zones_share_the_regional_quota():
    zones = [f"{REGION}-a", f"{REGION}-b"]
    limits = [
        info("TPUV6EPerProjectPerZoneForTPUAPI", row(8, zones)),
        info("TPUV6EPerProjectPerRegionForTPUAPI", row(8)),
    ]
    vms = [demand(zone, TpuVmFootprint(zone, TPUS["v6e"].vm.single_host_quota, 8), "on-demand") for zone in zones]
    assert "TPUV6EPerProjectPerRegionForTPUAPI" in only(plan(Quotas.from_replies(limits), *vms)[1].errors)


def test_a_maximum_out_of_reach_warns_in_whole_slices():
    _, findings = plan(quotas({V5E_SPOT: 28}), demand("a", v5e(4), "spot", 4, 8, step=4))
    assert not findings.errors
    assert "reach 4 of its 8 nodes" in only(findings.warnings)
    assert "Ask for 4 more chips" in only(findings.warnings)


def test_pools_that_grow_into_the_same_quota_get_one_warning():
    _, findings = plan(quotas({L4_SPOT: 6}), demand("a", l4(), max_units=4), demand("b", l4(), max_units=4))
    assert "a and b cannot all be at full size at once. That takes 8 GPUs" in only(findings.warnings)


def test_fallback_pools_count_in_every_mode():
    wanted = demand("a", l4(), max_units=4, fallback=True)
    assert "On-demand quota lets it reach 2 of its 4" in only(plan(quotas({L4_SPOT: 4, L4: 2}), wanted)[1].warnings)
    known = quotas({L4_SPOT: 4, L4: 4}, GPUS_ALL_REGIONS=6)
    assert "8 GPUs across all regions" in only(plan(known, wanted)[1].warnings)


def test_a_pool_that_starts_empty_prefers_a_mode_it_can_start_in_and_is_never_refused():
    wanted = demand("a", v5e(4), needed=0, max_units=2, step=2)
    assert plan(quotas({V5E_SPOT: 4, V5E: 8}), wanted) == ({"a": "on-demand"}, Findings())
    modes, findings = plan(quotas({V5E_SPOT: 4, V5E: 0}), wanted)
    assert (modes, findings.errors) == ({"a": "spot"}, [])
    assert "reach 0 of its 2 nodes" in only(findings.warnings)


@pytest.mark.parametrize("spot", [0, 64])
def test_a_live_pool_keeps_its_mode_and_is_not_counted_twice(spot):
    known = quotas({V5E_SPOT: spot, V5E: (8, 8)})
    assert plan(known, live(demand("a", v5e()), "on-demand", 1, 1)) == ({"a": "on-demand"}, Findings())


@pytest.mark.parametrize("running", [0, 1])
def test_quota_that_has_shrunk_only_warns(running):
    modes, findings = plan(quotas({V5E_SPOT: (0, 8 * running), V5E: 8}), live(demand("a", v5e()), "spot", running, 1))
    assert (modes, findings.errors) == ({"a": "spot"}, [])
    assert "reach 0 of its 1 node" in only(findings.warnings)


def test_growth_is_refused_and_does_not_switch_mode():
    modes, findings = plan(quotas({V5E_SPOT: (8, 8), V5E: 64}), live(demand("a", v5e(), needed=2), "spot", 1, 1))
    assert modes == {"a": "spot"}
    assert "16 chips needed in us-central1 (2 nodes x 8). Spot has 8 of 8 free" in only(findings.errors)


def test_a_pool_that_has_scaled_up_keeps_that_quota_from_a_newcomer():
    busy = live(demand("b", l4(), max_units=4), "spot", 4, 1)
    assert plan(quotas({L4_SPOT: (4, 4), L4: 1}), demand("a", l4()), busy)[0] == {
        "a": "on-demand",
        "b": "spot",
    }


def test_a_pool_that_failed_to_come_up_chooses_again():
    failed = replace(live(demand("a", v5e()), "spot", 0, 1), live_mode=None)
    assert plan(quotas({V5E_SPOT: 0, V5E: 8}), failed) == ({"a": "on-demand"}, Findings())


def test_separate_calls_are_served_in_turn():
    allocator = InTurn(quotas({V5E_SPOT: 8, V5E: 8}))
    assert plan(allocator, demand("z", v5e()))[0] == {"z": "spot"}
    assert "0 of 8 free after 8 for the rest of the stack" in only(
        plan(allocator, demand("y", v5e(), "spot"))[1].errors
    )
    assert plan(allocator, demand("x", v5e())) == ({"x": "on-demand"}, Findings())


def test_figures_learned_later_count_what_was_taken_before():
    allocator = InTurn(Quotas())
    plan(allocator, demand("a", l4(), "spot"))
    allocator.known = quotas({L4_SPOT: 0, L4: 1})
    assert plan(allocator, demand("b", l4(), "on-demand"))[1].errors


def test_with_nothing_read_one_line_says_so():
    allocator = InTurn(Quotas())
    modes, findings = plan(allocator, demand("a", v5e()), demand("b", l4(), "on-demand spot"))
    assert modes == {"a": "spot", "b": "on-demand"}
    assert all(part in only(findings.unchecked) for part in ("Quota was not read", "--quota", "pulumi preview"))
    assert plan(allocator, demand("c", t4()))[1] == Findings()


def test_one_cause_is_one_finding():
    why = Unreadable("Compute Engine is off", "Turn it on.")
    known = Quotas().without(Source("compute", REGION), why).without(Source("compute", "global"), why)
    _, findings = plan(known, demand("a", v5e()), demand("b", l4()), demand("c", cpu(), "on-demand"))
    assert only(findings.unchecked).endswith("could not be checked: Compute Engine is off. Turn it on.")


def test_an_unknown_mode_is_taken_over_one_known_to_be_full():
    modes, findings = plan(Quotas.from_replies([region({V5E_SPOT: 0}), project()]), demand("a", v5e()))
    assert modes == {"a": "on-demand"}
    assert f"quota: {V5E} could not be checked" in only(findings.unchecked)


def test_a_limit_without_usage_can_refuse_but_not_approve():
    known = quotas({}, info("TPU-V5P-per-project-region", row(4)))
    unit = NodeFootprint(REGION, "ct5p-hightpu-4t", 208, "pd-balanced", 100, "tpu-v5p-slice", 4)
    assert "at most 4 of 4 free" in only(plan(known, demand("a", unit, "on-demand", 2))[1].errors)
    assert "how much of it is in use was not read" in only(plan(known, demand("a", unit, "on-demand"))[1].unchecked)
