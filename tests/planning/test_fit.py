import random
from collections import Counter
from functools import cache
from types import SimpleNamespace

import pytest

from gke_ai.planning.scheduling.fit import PodGroup, fits, nodes_for
from gke_ai.planning.scheduling.nodes import GIB, PodResources, boot_disk_gib
from tests.stack import IMAGE, holds, refusal, said

H100 = {"gpu": "h100", "gpus_per_node": 8, "sharing": "time-sharing", "clients_per_gpu": 12}
L4_MPS = {"gpu": "l4", "sharing": "mps", "clients_per_gpu": 6}


def on(pool, **workloads):
    return {
        "gpu_pools": {"p": pool},
        "workloads": {name: {"pool": "p", "image": IMAGE, **keys} for name, keys in workloads.items()},
    }


def fitted(report):
    return {each["name"]: each for each in report.as_json()["workloads"]}


def test_a_deployment_of_100_on_96_shares_is_refused_and_96_holds():
    message = refusal("workloads.w.replicas", **on(H100, w={"replicas": 100}))
    assert "96 fit" in message and "GPU shares" in message and "gpu_pools.p.nodes to 2" in message
    assert fitted(holds(**on(H100, w={"replicas": 96})))["w"]["fit"] == 96


@pytest.mark.parametrize(("gpus", "at_once", "percent", "mib"), [(1, 6, 16, 3839), (2, 3, 33, 7678)])
def test_a_job_under_mps_queues(gpus, at_once, percent, mib):
    report = holds(**on(L4_MPS, w={"kind": "job", "replicas": 10, "gpus": gpus}))
    job = fitted(report)["w"]
    assert (job["fit"], job["share"]["compute_percent"], job["share"]["memory_mib"]) == (at_once, percent, mib)
    assert f"{at_once} of its 10 pods run at a time" in said(report.findings.notes)


@pytest.mark.parametrize(
    ("pool", "keys", "limit"),
    [
        (L4_MPS, {"cpu": "1"}, "CPU"),
        (L4_MPS, {"memory": "4Gi"}, "memory"),
        (L4_MPS, {"ephemeral_storage": "30Gi"}, "ephemeral storage"),
        ({**L4_MPS, "max_pods_per_node": 16}, {}, "pod slots"),
    ],
)
def test_the_refusal_names_the_limit(pool, keys, limit):
    assert limit in refusal("workloads.w.replicas", **on(pool, w={"replicas": 6, **keys}))


def test_a_job_whose_pod_never_fits_is_refused():
    assert "No pod fits" in refusal("workloads.w", **on(L4_MPS, w={"kind": "job", "memory": "16Gi"}))


def test_deployments_that_fit_alone_but_never_together_are_refused():
    assert "a and b" in refusal("gpu_pools.p.nodes", **on(L4_MPS, a={"replicas": 4}, b={"replicas": 3}))


def test_pods_too_big_to_pair_up_are_refused_though_their_sum_fits():
    pool = {"gpu": "l4", "gpus_per_node": 8, "nodes": 2}
    assert "3 nodes" in refusal("gpu_pools.p.nodes", **on(pool, a={"replicas": 2, "gpus": 5}, b={"gpus": 5}))


def test_pods_that_fit_in_no_gap_are_refused():
    pool = {"gpu": "l4", "gpus_per_node": 4, "nodes": 2}
    assert "3 nodes" in refusal("gpu_pools.p.nodes", **on(pool, a={"replicas": 2, "gpus": 3}, b={"gpus": 2}))


def test_the_fix_for_a_multi_host_pool_is_in_slices():
    workload = {"pool": "p", "image": IMAGE}
    pool = {"p": {"generation": "v5e", "topology": "4x4"}}
    assert "Raise it to 2," in refusal("tpu_pools.p.slices", tpu_pools=pool, workloads={"a": workload, "b": workload})


def test_a_job_that_deployments_would_shut_out_for_ever_is_refused():
    assert "never start" in refusal("workloads.j", **on(L4_MPS, d={"replicas": 6}, j={"kind": "job"}))


def test_deployments_that_fill_a_pool_exactly_are_all_promised():
    report = holds(**on({**L4_MPS, "nodes": 3}, a={"replicas": 10, "cpu": "500m"}, b={"replicas": 8}))
    assert {name: each["fit"] for name, each in fitted(report).items()} == {"a": 10, "b": 8}
    assert report.findings.warnings == []


def test_a_100_gb_boot_disk_leaves_what_googles_sample_node_shows():
    assert boot_disk_gib(100) == pytest.approx(47_060_071_478 / GIB, rel=0.01)


def worst_case(free, nodes, pod, others):
    """The fewest slots for `pod`, over every way of placing any of the others."""

    @cache
    def search(rooms, waiting):
        if not waiting:
            return sum(min(have // want for have, want in zip(room, pod, strict=True) if want) for room in rooms)
        outcomes = [search(rooms, waiting[1:])]
        for index, room in enumerate(rooms):
            left = tuple(have - want for have, want in zip(room, waiting[0], strict=True))
            if min(left) >= 0:
                outcomes.append(search(tuple(sorted((*rooms[:index], left, *rooms[index + 1 :]))), waiting[1:]))
        return min(outcomes)

    return search((tuple(free),) * nodes, tuple(others))


def can_pack(rooms, waiting):
    return not waiting or any(
        can_pack((*rooms[:index], room - waiting[0], *rooms[index + 1 :]), waiting[1:])
        for index, room in enumerate(rooms)
        if room >= waiting[0]
    )


def test_pods_are_never_said_to_need_more_nodes_than_they_do():
    dice = random.Random(7)
    for _ in range(300):
        free = dice.randint(2, 12)
        sizes = [dice.randint(1, free) for _ in range(dice.randint(1, 6))]
        pool = SimpleNamespace(free=PodResources(free, 1, 1, 1, 99))
        nodes, _ = nodes_for(pool, Counter(PodResources(size) for size in sizes))
        assert not can_pack((free,) * (nodes - 1), sizes)


def test_no_order_of_arrival_leaves_fewer_pods_than_promised():
    dice, exact = random.Random(5), 0
    for _ in range(400):
        free = PodResources(dice.randint(1, 8), dice.randint(4, 30), dice.randint(4, 30), 10, dice.randint(2, 12))
        pool = SimpleNamespace(free=free, max_nodes=dice.randint(1, 3))
        groups = [
            PodGroup(
                name=name,
                path="",
                pool="",
                pod=PodResources(dice.randint(0, 3), dice.randint(1, 8), dice.randint(1, 8)),
                replicas=dice.randint(1, 3),
            )
            for name in "abc"[: dice.randint(1, 3)]
        ]
        first, others = groups[0], [group.pod for group in groups[1:] for _ in range(group.replicas)]
        truth = min(first.replicas, worst_case(free, pool.max_nodes, first.pod, others))
        promised = fits(pool, groups)["a"]
        assert promised <= truth
        assert promised == truth or others
        exact += promised == truth
    assert exact >= 360, "Promising nothing would be safe too, and useless."
