"""The wait for newly enabled APIs, with the real reader on loopback and mocks for the engine."""

import pulumi
import pulumi_gcp as gcp
import pytest

from gke_ai import testing
from gke_ai.cloud.reader import Reader
from gke_ai.runtime import activation
from tests.rig.google_api import GoogleApi

IAM = "iam.googleapis.com"


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(activation, "POLL_SECONDS", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with GoogleApi() as server:
        yield server


def use_iam(api):
    def program():
        reader = Reader("acme", "token", api.endpoints)
        service = gcp.projects.Service("iam", service=IAM)
        activation.Activation(lambda project: True).wait_for("acme", reader.disabled, {IAM: service})
        gcp.serviceaccount.Account("nodes", opts=pulumi.ResourceOptions(depends_on=[service]))

    return testing.plan(program)


def test_an_api_that_was_on_costs_one_request(api):
    report = use_iam(api)
    assert report.waits_for(report.one("Account"), report.one("Service"))
    assert len(api.requests) == 1


def test_an_api_that_never_answers_stops_the_update_with_the_command(api, monkeypatch):
    monkeypatch.setattr(activation, "TIMEOUT_SECONDS", 0.2)
    api.services.disable_all()
    report = use_iam(api)
    assert f"gcloud services enable {IAM} --project=acme" in report.errors["gcp:project"]
    assert not report.all("Account")


@pytest.mark.parametrize("how", ["forbidden", "disabled-elsewhere"])
def test_a_refusal_that_waiting_cannot_cure_is_left_to_the_provider(api, how):
    api.fail("iam", how)
    assert use_iam(api).all("Account")
