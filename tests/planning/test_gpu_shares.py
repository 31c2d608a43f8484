from datetime import date

import pytest

from gke_ai import SharedGpuNodePoolArgs
from gke_ai.planning.findings import Findings
from gke_ai.planning.hardware.gpu_shares import plan_shares
from tests.stack import said

BEFORE_RETIREMENT = date(2027, 1, 2)


def attempt(today=BEFORE_RETIREMENT, **keys):
    findings = Findings()
    return plan_shares(SharedGpuNodePoolArgs(**keys), today, "p", findings), findings


def test_an_announced_retirement_warns_and_then_refuses():
    shares, findings = attempt(gpu="t4")
    assert shares.machine.name == "n1-standard-4" and "2027-08-01" in said(findings.warnings)
    shares, findings = attempt(date(2027, 8, 1), gpu="t4")
    assert shares is None and "retired" in said(findings.errors)


def test_mps_before_volta_has_fewer_clients():
    assert "2 to 16" in said(attempt(gpu="p4", sharing="mps", clients_per_gpu=17)[1].errors)
    assert attempt(gpu="p4", sharing="time-sharing", clients_per_gpu=17)[0].devices == 17


@pytest.mark.parametrize(
    ("keys", "devices", "most"),
    [
        ({"gpus_per_node": 2}, 2, 2),
        ({"mig_profile": "3g.20gb"}, 2, 1),
        ({"mig_profile": "3g.20gb", "sharing": "mps", "clients_per_gpu": 3}, 6, 1),
        ({"mig_profile": "7g.40gb", "sharing": "mps", "clients_per_gpu": 3}, 3, 3),
    ],
)
def test_shares_multiply_and_mps_gives_several_only_on_a_node_with_one_device(keys, devices, most):
    shares, _ = attempt(gpu="a100", **keys)
    assert (shares.devices, shares.max_per_container) == (devices, most)


def test_part_of_a_gpu_has_part_of_its_memory_and_cannot_be_split_again():
    quarter = {"gpu": "rtx-pro-6000", "machine_type": "g4-standard-12"}
    assert attempt(**quarter)[0].share().memory_mib == 97887 // 4
    assert "cannot be split" in said(attempt(**quarter, mig_profile="1g.24gb")[1].errors)
