import re
from math import prod

from hypothesis import given, settings
from hypothesis import strategies as st

from gke_ai import TpuNodePoolArgs
from gke_ai.planning.findings import Findings
from gke_ai.planning.hardware.tpu_slices import plan_slice

FLAT = {"1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16"}
LISTED = {"v3": {"2x2", "4x4", "4x8", "8x8", "8x16", "16x16", "16x32", "32x32"}, "v5e": FLAT, "v6e": FLAT}
MAX_CHIPS = {"v4": 3072, "v5p": 6144, "tpu7x": 9216}

generations = st.sampled_from([*LISTED, *MAX_CHIPS])
sides = st.lists(st.sampled_from([1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32]), min_size=2, max_size=3)
shapes = sides | sides.map(sorted)
seeded = settings(derandomize=True, max_examples=500, deadline=None)


def exists(generation, shape):
    topology = "x".join(map(str, shape))
    if generation in LISTED:
        return topology in LISTED[generation]
    is_cubed = len(shape) == 3 and shape[0] <= shape[1] <= shape[2] and not any(side % 4 for side in shape)
    return topology in {"2x2x1", "2x2x2", "2x2x4", "2x4x4"} or (is_cubed and prod(shape) <= MAX_CHIPS[generation])


def attempt(generation, shape):
    findings = Findings()
    args = TpuNodePoolArgs(generation=generation, topology="x".join(map(str, shape)))
    return plan_slice(args, "p", findings), findings.errors


@seeded
@given(generations, shapes)
def test_a_slice_is_planned_exactly_when_google_documents_it(generation, shape):
    planned, errors = attempt(generation, shape)
    assert (planned is not None) == exists(generation, shape) == (not errors)


@seeded
@given(generations, shapes)
def test_whole_hosts_make_the_slice_and_one_is_used_where_one_will_do(generation, shape):
    planned, _ = attempt(generation, shape)
    if planned:
        assert planned.hosts * planned.machine.accelerators == prod(shape)
        assert (planned.hosts == 1) == (prod(shape) <= (8 if generation in ("v5e", "v6e") else 4))


@seeded
@given(generations, shapes)
def test_every_topology_that_a_refusal_suggests_works(generation, shape):
    for error in attempt(generation, shape)[1]:
        suggestions = re.findall(r"\d+(?:x\d+)+", error.message.partition("Use")[2])
        assert suggestions
        assert all(exists(generation, list(map(int, each.split("x")))) for each in suggestions)
