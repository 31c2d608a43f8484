"""GKE leaves a Gateway's firewall rule and endpoint groups in the VPC, where they would block its deletion."""

import pytest

from tests.rig.gcp_provider import ACCESS_TOKEN
from tests.rig.stack_files import ready

pytestmark = pytest.mark.rig


def test_removing_one_domain_spares_the_other_and_destroy_finishes(rig):
    with rig.cloud(kubernetes=False) as cloud:
        gke = cloud.api.gateways
        stack, _ = ready(cloud, "team")
        stack.up()
        assert (len(gke.groups), len(gke.firewalls)) == (2, 1)

        with stack.editing() as config:
            config["gke-ai:models"]["first"]["chat"] = {}
        stack.up()
        assert [name.rpartition("-ai-")[2] for name in gke.groups] == ["current-public"]
        assert len(gke.firewalls) == 1

        gke.busy_deletes = 1
        stack.destroy()
        assert (cloud.resources(), gke.groups, gke.firewalls) == ([], {}, {})
        assert stack.leaks([ACCESS_TOKEN]) == [] and cloud.proxy.refused == []
