"""What a running program can learn about its Google Cloud project."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor

from gke_ai.args.base import PROJECT_ID
from gke_ai.planning.findings import Finding, Findings
from gke_ai.planning.observed import LivePool, Observed, Questions
from gke_ai.planning.quota import Quotas
from gke_ai.runtime.child import plugin_version
from gke_ai.runtime.refusal import Refusal

if TYPE_CHECKING:
    from gke_ai.cloud.reader import Reader

CLIENT_CONFIG = "gcp:organizations/getClientConfig:getClientConfig"
GET_PROJECT = "gcp:organizations/getProject:getProject"

# The Google provider's own settings for another address, as in a private or sovereign cloud.
_ENDPOINT_SETTINGS = {
    "compute": "computeCustomEndpoint",
    "container": "containerCustomEndpoint",
    "cloud_quotas": "cloudQuotasCustomEndpoint",
    "monitoring": "monitoringCustomEndpoint",
    "tpu_v2": "tpuV2CustomEndpoint",
    "storage": "storageCustomEndpoint",
    "certificate_manager": "certificateManagerCustomEndpoint",
    "iam": "iamCustomEndpoint",
    "iap": "iapCustomEndpoint",
    "logging": "loggingCustomEndpoint",
    "resource_manager": "resourceManagerCustomEndpoint",
}


def custom_endpoints() -> dict[str, str]:
    """Returns the addresses that the user has set for Google's APIs, by `Api.key`."""
    config = pulumi.Config("gcp")
    return {
        api: address
        for api, setting in _ENDPOINT_SETTINGS.items()
        if (address := config.get(setting) or os.environ.get(f"GOOGLE_{api.upper()}_CUSTOM_ENDPOINT"))
    }


def is_offline() -> bool:
    """Under `gke-ai plan`, or anyone's mocks."""
    return isinstance(get_monitor(), MockMonitor)


def is_real_update() -> bool:
    """Returns whether this run changes a real project: it is neither a preview nor under mocks."""
    return not is_offline() and not pulumi.runtime.is_dry_run()


def invoke(token: str, args: dict[str, Any], provider: pulumi.ProviderResource | None) -> dict[str, Any]:
    """Waits for the answer. It is empty at a preview in which the provider or an argument is not known yet."""
    opts = pulumi.InvokeOptions(provider=provider, version=plugin_version("gcp"))
    return pulumi.runtime.invoke(token, args, opts).value or {}


class GoogleAccess:
    """Reads Google's APIs as one provider, with that provider's token."""

    def __init__(self, provider: pulumi.ProviderResource | None) -> None:
        self._provider = provider
        config = pulumi.Config("gcp")
        # The default provider could fall back on gcloud's current project, which is too easy to get wrong.
        settings = self._client_config if provider else {"project": config.get("project")}
        self.project: str = settings.get("project") or ""
        """Empty if it is not set, or not known yet."""
        self.region: str | None = (settings.get("region") or config.get("region") or "").lower() or None
        self.quota_api_disabled = False
        """Whether quota has gone unread, since the last `forget`, because its API was not enabled."""

    def observe(self, questions: Questions, findings: Findings) -> Observed:
        if self.project and not re.fullmatch(PROJECT_ID, self.project):
            findings.refuse("gcp:project", f"{self.project} is not a project id. Give the id, not the name or number.")
            return Observed(Quotas())
        if isinstance(monitor := get_monitor(), MockMonitor):
            return getattr(monitor.mocks, "observed", Observed(Quotas()))
        if not self.project or questions == Questions():
            return Observed(Quotas())
        # Google's libraries are slow to load, and an offline plan needs none.
        from gke_ai.cloud.reader import CannotObserve

        try:
            observed = self.reader.observe(questions)
            self.quota_api_disabled |= any(why.api_disabled for why in observed.quotas.unreadable.values())
            return observed
        except CannotObserve as error:
            findings.refuse("gcp:project", str(error))
        except Refusal as refusal:
            findings.errors += refusal.errors
        return Observed(Quotas())

    def forget(self) -> None:
        """Drops Google's earlier replies, so that the next questions are asked again."""
        self.reader = self._new_reader()
        self.quota_api_disabled = False

    def current_pools(self, location: str, cluster: str) -> Mapping[str, LivePool]:
        """Reads a cluster's node pools again. Returns none if Google does not answer, as when the token has expired."""
        from gke_ai.cloud.reader import CannotObserve

        try:
            observed = self._new_reader().observe(Questions(clusters=frozenset([(location, cluster)])))
        except CannotObserve:
            return {}
        return observed.pools.get((location, cluster), {})

    @cached_property
    def _client_config(self) -> dict[str, Any]:
        try:
            return invoke(CLIENT_CONFIG, {}, self._provider)
        except Exception as error:  # The SDK raises nothing narrower.
            fix = "Run: gcloud auth application-default login"
            raise Refusal([Finding("gcp", f"The Google provider has no access ({error}). {fix}")]) from None

    @cached_property
    def reader(self) -> "Reader":
        """Returns the reader that remembers this run's replies."""
        return self._new_reader()

    def _new_reader(self) -> "Reader":
        from gke_ai.cloud.reader import Reader

        return Reader(self.project, self._client_config.get("accessToken", ""), custom_endpoints())
