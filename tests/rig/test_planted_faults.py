"""The rig passes a sound program, and catches each mistake that is planted in it."""

from pathlib import Path

import pytest

from tests.rig import wiring
from tests.rig.engine import Stack
from tests.rig.resources import Refused, Resource
from tests.rig.tofu import ABSENT_TYPES

pytestmark = pytest.mark.rig

PROGRAM = Path(__file__).with_name("planted")


@pytest.fixture
def plant(rig):
    with rig.cloud() as cloud:
        yield lambda *faults: Stack(cloud, PROGRAM, "test", {"planted:faults": list(faults)})


def test_the_sound_program_passes(rig, plant):
    stack = plant()
    stack.up()
    rig.tofu.plan(stack.cloud.gcp.live.values())
    assert wiring.faults(stack) == []
    assert stack.leaks(["correct-horse"]) == []
    [[node]] = stack.cloud.kubernetes.placements.values()
    assert node["cloud.google.com/gke-nodepool"] == "l4"


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("misspelt Google field", "NodePool.nodeConfig.guestAccelerator is not a field"),
        ("misspelt Kubernetes field", "spec.template.spec.nodeSelectors"),
        ("wrong toleration", "1 node(s) had untolerated taint"),
    ],
)
def test_a_fault_that_stops_up(plant, fault, complaint):
    stack = plant(fault)
    stack.cloud.kubernetes.patience = 4
    result = stack.up(check=False)
    assert not result.ok
    assert complaint in result.output


def test_conflicting_fields(rig, plant):
    stack = plant("conflicting fields")
    stack.up()
    with pytest.raises(Refused, match="conflicts with enable_autopilot"):
        rig.tofu.plan(stack.cloud.gcp.live.values())


def test_faults_in_the_wiring(plant):
    stack = plant("missing dependency", "missing Secret", "wrong selector")
    stack.up()
    assert wiring.faults(stack) == [
        "Deployment app does not depend on Secret app",
        "Deployment app names Secret other, which does not exist",
        "Service app names pods that match its selector, which does not exist",
    ]


def test_an_unmarked_secret(plant):
    stack = plant("unmarked secret")
    stack.up()
    assert stack.leaks(["correct-horse"]) == ["correct-horse in the output", "correct-horse in the state"]


def test_a_replacement_that_reuses_a_name_before_freeing_it(plant):
    stack = plant("creates before deleting")
    stack.up()
    with stack.editing() as config:
        config["planted:spot"] = True
    assert "nodepools/l4 already exists" in stack.up(check=False).output


@pytest.mark.parametrize("token", sorted(ABSENT_TYPES))
def test_only_types_that_the_provider_lacks_are_excused(rig, token):
    with pytest.raises(Refused, match="has no type"):
        rig.tofu.translate(Resource(f"urn:pulumi:test::planted::{token}::any", {}))
