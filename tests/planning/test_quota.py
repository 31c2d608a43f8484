import math

import pytest

from gke_ai.catalog import quotas as catalog
from gke_ai.catalog.accelerators import QUOTAS
from gke_ai.catalog.tpus import TPUS
from gke_ai.planning.quota.limits import Quotas, Unreadable
from gke_ai.planning.quota.replies import ALLOCATION_USAGE, Source, family_usage
from tests.planning.quota_replies import L4, REGION, family_series, info, project, region, row, series

UNKNOWN = (None, None)
L4_METRIC = QUOTAS["nvidia-l4"].standard
V5P = QUOTAS["tpu-v5p-slice"].standard
H100 = QUOTAS["nvidia-h100-80gb"].standard
V5P_NAME = "compute.googleapis.com/tpu_v5p"


def read(*replies):
    return Quotas.from_replies(replies)


def v5p(*rows):
    return info("TPU-V5P-per-project-region", *rows, metric=V5P_NAME)


def gpu_families(*rows):
    metric = "compute.googleapis.com/gpus_per_gpu_family"
    return info("GPUS-PER-GPU-FAMILY-per-project-region", *rows, metric=metric)


def test_nothing_read_is_unknown():
    assert Quotas().nothing_read
    assert Quotas().reading(L4_METRIC, REGION) == UNKNOWN


def test_a_region_gives_limit_and_usage_for_that_region_only():
    quotas = read(region({L4: (8, 3)}))
    assert quotas.reading(L4_METRIC, REGION) == (8, 3)
    assert quotas.reading(L4_METRIC, "us-east1") == UNKNOWN
    assert quotas.reading(V5P, REGION) == UNKNOWN


def test_replies_trimmed_by_gcloud_are_told_apart_by_name():
    replies = [region({L4: 8}), project(GPUS_ALL_REGIONS=2)]
    quotas = read(*({"name": reply["name"], "quotas": reply["quotas"]} for reply in replies))
    assert quotas.reading(L4_METRIC, REGION) == (8, 0)
    assert quotas.reading(catalog.GPUS_ALL_REGIONS, "global") == (2, 0)


def test_a_reply_without_quotas_is_unknown_and_says_so():
    quotas = read({"kind": "compute#region", "name": REGION, "quotaStatusWarning": {"code": "UNREACHABLE"}})
    assert quotas.reading(L4_METRIC, REGION) == UNKNOWN
    assert "holds no quotas" in quotas.why_unknown(L4_METRIC, REGION).reason


def test_a_project_may_have_no_cap_across_regions():
    assert read(project()).reading(catalog.GPUS_ALL_REGIONS, "global").limit == math.inf
    assert read(region({})).reading(catalog.GPUS_ALL_REGIONS, "global") == UNKNOWN


@pytest.mark.parametrize(("value", "limit"), [(0, 0), (16, 16), (-1, math.inf)])
@pytest.mark.parametrize("wrap", [lambda one: {"quotaInfos": [one]}, lambda one: [one], lambda one: one])
def test_cloud_quotas_gives_a_limit_and_no_usage(value, limit, wrap):
    assert read(wrap(v5p(row(value)))).reading(V5P, REGION) == (limit, None)


def test_the_first_row_that_covers_the_region_counts():
    quotas = read(v5p(row(4, ["us-east5"], region="us-east5"), row(32, [REGION, "us-east5"])))
    assert [quotas.reading(V5P, place).limit for place in ("us-east5", REGION, "us-west1")] == [4, 32, None]


def test_an_unlimited_zone_twin_grants_nothing():
    twin = info("TPU-V5P-per-project-zone", row(-1, [f"{REGION}-a", REGION]), metric=V5P_NAME)
    assert read(twin).reading(V5P, REGION) == UNKNOWN
    assert read(v5p(row(0)), twin).reading(V5P, REGION).limit == 0


def test_an_unlimited_tpu_vm_zone_needs_the_regional_figure():
    metric, zone = TPUS["v6e"].vm.single_host_quota.standard, f"{REGION}-a"
    zonal = info("TPUV6EPerProjectPerZoneForTPUAPI", row(-1, [zone]))
    regional = info("TPUV6EPerProjectPerRegionForTPUAPI", row(8))
    assert read(zonal).reading(metric, zone) == UNKNOWN
    assert read(zonal, regional).reading(metric, zone).limit == math.inf


def test_a_family_takes_its_own_row_or_the_default():
    other = row(64, gpu_family="NVIDIA_H200")
    assert read(gpu_families(other, row(8, gpu_family="NVIDIA_H100"), row(0))).reading(H100, REGION).limit == 8
    assert read(gpu_families(other, row(0))).reading(H100, REGION).limit == 0


def test_families_are_compared_ignoring_case():
    listing = info("TPUS-PER-TPU-FAMILY-per-project-region", row(4, tpu_family="tpu7x"))
    assert read(listing).reading(QUOTAS["tpu7x"].standard, REGION).limit == 4


def test_monitoring_supplies_the_newest_usage():
    assert read(series(V5P_NAME, 12), v5p(row(16))).reading(V5P, REGION) == (16, 12)
    usage = family_series("gpus_per_gpu_family", 8, gpu_family="NVIDIA_H100")
    assert read(gpu_families(row(16)), usage).reading(H100, REGION) == (16, 8)


def test_no_series_means_no_use_only_in_a_full_listing():
    quotas = read(v5p(row(16)), series("compute.googleapis.com/cpus", 3))
    assert quotas.reading(V5P, REGION) == (16, None)
    assert (quotas | Quotas(monitored=frozenset([ALLOCATION_USAGE]))).reading(V5P, REGION) == (16, 0)


def test_usage_that_names_no_family_is_not_taken_for_zero():
    quotas = read(gpu_families(row(16)), family_series("gpus_per_gpu_family", 8))
    quotas |= Quotas(monitored=frozenset([family_usage(H100.name)]))
    assert quotas.reading(H100, REGION) == (16, None)


def test_merging_prefers_the_newer_and_changes_neither():
    older, newer = read(region({L4: 1}), region({L4: 5}, "us-east1")), read(region({L4: 2}))
    merged = older | newer
    assert [merged.reading(L4_METRIC, place).limit for place in (REGION, "us-east1")] == [2, 5]
    assert older.reading(L4_METRIC, REGION).limit == 1


def test_what_is_missing_comes_with_its_command():
    quotas = read({**region({}), "selfLink": f"https://www.googleapis.com/compute/v1/projects/acme/regions/{REGION}"})
    assert "regions describe us-east1 --project=acme" in quotas.why_unknown(L4_METRIC, "us-east1").fix
    assert "project-info describe" in quotas.why_unknown(catalog.GPUS_ALL_REGIONS, "global").fix
    assert "quotas info list --service=compute.googleapis.com" in quotas.why_unknown(V5P, REGION).fix
    why = Unreadable("it is off", "Turn it on.")
    assert quotas.without(Source("limits", catalog.COMPUTE), why).why_unknown(V5P, REGION) == why


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ({}, "not a quota reply"),
        ("text", "not a quota reply"),
        (None, "not a quota reply"),
        ([[1]], "not a quota reply"),
        ({"kind": "compute#zone", "name": "us-central1-a"}, "not a quota reply"),
        ({"error": {"message": "API is off"}}, "API is off"),
        ({"kind": "compute#region", "name": REGION, "quotas": [{"limit": 1}]}, "lacks its 'metric' field"),
        ({"kind": "compute#region", "name": REGION, "quotas": 3}, "wrong type"),
        ({"quotaInfos": [7]}, "wrong type"),
        (v5p({"details": {"value": "many"}}), "'many' where a number belongs"),
        ({"timeSeries": [{"metric": {"type": "compute.googleapis.com/uptime"}}]}, "not a series of quota"),
    ],
)
def test_anything_else_is_refused(reply, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(reply)
