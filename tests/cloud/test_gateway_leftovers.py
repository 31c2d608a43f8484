import base64
import pickletools

import dill
import pytest

from gke_ai.cloud import gateway_leftovers
from gke_ai.cloud.gateway_cleanup import GatewayCleanupProvider
from gke_ai.cloud.gateway_leftovers import CleanupError
from tests.rig.google_api import GoogleApi
from tests.stack import ZONE, holds, vllm

OURS, OTHER = "projects/acme/global/networks/ours", "projects/acme/global/networks/not-ours"
INPUTS = {"project": "acme", "network": "ours", "namespace": "ai", "service": "chat-public"}
CHAT = {"domain": "chat.example.com"}


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(gateway_leftovers, "POLL_SECONDS", 0)
    with GoogleApi(page_size=2) as server:
        for name, value in {**server.env, "NO_PROXY": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        yield server


def delete(api):
    GatewayCleanupProvider().delete("id", {**INPUTS, "endpoint": api.endpoints["compute"]})


def test_only_our_services_groups_go_and_the_rule_stays_for_other_gateways(api):
    gke = api.gateways
    gke.add_group(OURS, "ai", "chat-public")
    others = {gke.add_group(OURS, "ai", "api"), gke.add_group(OURS, "team", "chat-public")}
    rule = gke.add_firewall(OURS)
    delete(api)
    assert (gke.groups.keys(), gke.firewalls.keys()) == (others, {rule})


def test_the_last_gateway_takes_the_rule_and_nothing_of_anyone_elses(api):
    gke = api.gateways
    gke.add_group(OURS, "ai", "chat-public")
    gke.add_firewall(OURS)
    group = gke.add_group(OTHER, "ai", "chat-public")
    rules = {gke.add_firewall(OTHER), gke.add_firewall(OURS, "allow-ssh")}
    gke.busy_deletes = 3
    delete(api)
    assert (gke.groups.keys(), gke.firewalls.keys()) == ({group}, rules)


def test_a_group_that_stays_in_use_is_named_with_googles_reason(api, monkeypatch):
    monkeypatch.setattr(gateway_leftovers, "TIMEOUT_SECONDS", 0.5)
    group = api.gateways.add_group(OURS, "ai", "chat-public")
    api.gateways.busy_deletes = 10**6
    with pytest.raises(CleanupError, match=f"{group} is still there .* already being used by"):
        delete(api)


def test_a_refused_listing_is_not_taken_for_an_empty_network(api):
    api.fail("compute", "forbidden")
    with pytest.raises(CleanupError, match="--role=roles/compute"):
        delete(api)


def test_another_network_replaces_it_and_another_account_does_not():
    provider = GatewayCleanupProvider()
    assert provider.diff("id", INPUTS, INPUTS | {"network": "new"}).replaces == ["network"]
    signed_in = INPUTS | {"impersonate": "ci@acme.iam.gserviceaccount.com"}
    difference = provider.diff("id", INPUTS, signed_in)
    assert difference.changes and not difference.replaces
    assert provider.update("id", INPUTS, signed_in).outs == signed_in


def test_the_state_holds_only_the_providers_name():
    """Deployed stacks import this name at destroy, so it can never move."""
    stored = base64.b64decode(holds(**vllm(chat=CHAT)).one("GatewayCleanup").inputs["__provider"])
    names = [argument for _, argument, _ in pickletools.genops(stored) if isinstance(argument, str | bytes)]
    assert names == ["gke_ai.cloud.gateway_cleanup", "GatewayCleanupProvider"]
    assert type(dill.loads(stored)) is GatewayCleanupProvider


def test_it_is_deleted_after_the_gateway_and_its_service_and_before_the_subnet():
    report = holds(**vllm(chat=CHAT))
    cleanup = report.one("GatewayCleanup")
    assert report.waits_for(report.one("Gateway"), cleanup)
    assert report.waits_for(report.one("Service", "gemma-chat-public"), cleanup)
    assert report.waits_for(cleanup, report.one("Subnetwork"))


@pytest.mark.parametrize(
    ("chat", "cluster"),
    [
        ({}, {}),
        ({**CHAT, "ingress_class": "nginx", "cluster_issuer": "letsencrypt"}, {}),
        (CHAT, {"existing": True, "name": "theirs"}),
        (CHAT, {"network": {"name": "theirs", "subnet": "theirs"}}),
    ],
)
def test_there_is_none_without_a_gateway_on_our_own_network(chat, cluster):
    assert not holds(**vllm(chat=chat), cluster={"zone": ZONE, **cluster}).all("GatewayCleanup")
