"""What an existing cluster is, and what it can do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pulumi

from gke_ai.planning.findings import Finding
from gke_ai.runtime.google import GoogleProject, invoke
from gke_ai.runtime.refusal import Refusal

Feature = Literal["Workload Identity", "the Gateway API", "the Cloud Storage FUSE driver", "Managed Prometheus"]

GET_CLUSTER = "gcp:container/getCluster:getCluster"

# Where GKE reports each feature, and the flag of `gcloud container clusters update` that turns it on.
_FEATURES: dict[Feature, tuple[tuple[str, ...], str]] = {
    "Workload Identity": (("workloadIdentityConfigs", "workloadPool"), "--workload-pool=PROJECT.svc.id.goog"),
    "the Gateway API": (("gatewayApiConfigs", "channel"), "--gateway-api=standard"),
    "the Cloud Storage FUSE driver": (
        ("addonsConfigs", "gcsFuseCsiDriverConfigs", "enabled"),
        "--update-addons=GcsFuseCsiDriver=ENABLED",
    ),
    "Managed Prometheus": (
        ("monitoringConfigs", "managedPrometheuses", "enabled"),
        "--enable-managed-prometheus",
    ),
}


@dataclass(frozen=True)
class ExistingCluster:
    """A cluster that something else made, as GKE describes it."""

    facts: Mapping[str, Any]
    """Empty offline, and at a preview at which a cluster named by an Output is not there yet."""

    @classmethod
    def look_up(cls, name: pulumi.Input[str], location: str, project: GoogleProject) -> "ExistingCluster":
        """Read a cluster through the Google provider, or raise a Refusal."""
        try:
            facts = invoke(GET_CLUSTER, {"name": name, "location": location, "project": project.id}, project.provider)
        except Exception as error:  # The SDK raises nothing narrower.
            if pulumi.runtime.is_dry_run() and not isinstance(name, str):
                pulumi.log.warn(f"could not check: cluster.name: It was not found ({error}). This update may make it.")
                return cls({})
            problem = f"The cluster could not be read in {location} ({error}). Check its name and its zone or region."
            raise Refusal([Finding("cluster.name", problem)]) from None
        if facts.get("enableAutopilot"):
            raise Refusal([Finding("cluster.name", "An Autopilot cluster has no node pools. Use a Standard one.")])
        return cls(facts)

    @property
    def address(self) -> tuple[str, str | None]:
        """The host, and the CA that signs for it unless a public one does."""
        dns = self._at("controlPlaneEndpointsConfigs", "dnsEndpointConfigs") or {}
        if dns.get("allowExternalTraffic"):
            return dns["endpoint"], None
        return self.facts["endpoint"], self._at("masterAuths", "clusterCaCertificate")

    def require(self, feature: Feature, path: str) -> None:
        """Raise a Refusal, with the command that turns it on, if the cluster lacks a feature."""
        where, flag = _FEATURES[feature]
        if self.facts and self._at(*where) in (None, False, "", "CHANNEL_DISABLED"):
            fix = f"gcloud container clusters update {self.facts['name']} --location {self.facts['location']} {flag}"
            raise Refusal([Finding(path, f"It needs {feature}, which the cluster lacks. Run: {fix}")])

    def _at(self, *path: str) -> Any:
        """The provider gives each block as a list of one."""
        value: Any = self.facts
        for key in path:
            value = (value or {}).get(key)
            if isinstance(value, list):
                value = value[0] if value else None
        return value
