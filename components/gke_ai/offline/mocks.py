"""Mocks that answer for the providers."""

from typing import Any

import pulumi

from gke_ai.runtime.google import CLIENT_CONFIG
from gke_ai.runtime.pulumi_internals import COMPUTED, SECRET

_GET_PROJECT = "gcp:organizations/getProject:getProject"
_PROVIDER_SETTINGS = ("project", "region", "zone")


class Mocks(pulumi.runtime.Mocks):
    """Pulumi mocks that echo each resource's inputs, and outside a preview make up the outputs that gke-ai reads.

    Override `call` to answer your own invokes.
    """

    def __init__(self) -> None:
        self.providers: dict[str, dict[str, Any]] = {}
        """Each Google provider's known settings, by the provider's name."""

    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        """Return a resource's id and outputs."""
        self.note_provider(args.typ, args.name, args.inputs)
        made_up = {} if pulumi.runtime.is_dry_run() else _made_up_outputs(args.typ.rpartition(":")[2], args.inputs)
        return args.resource_id or f"{args.name}-id", {**args.inputs, **made_up}

    def call(self, args: pulumi.runtime.MockCallArgs) -> tuple[dict[str, Any], list[tuple[str, str]]]:
        """Answer an invoke."""
        if args.token == CLIENT_CONFIG:
            configured = {key: pulumi.Config("gcp").get(key) for key in _PROVIDER_SETTINGS}
            return self.providers.get(args.provider.split("::")[-2], {}) if args.provider else configured, []
        return {"number": "123456789012"} if args.token == _GET_PROJECT else {}, []

    def note_provider(self, type_: str, name: str, inputs: dict[str, Any]) -> None:
        """Remember a Google provider's settings, for when it is asked for them."""
        if type_ == "pulumi:providers:gcp":
            known = {key: value for key, value in inputs.items() if isinstance(value, str)}
            self.providers[name] = {
                key: None if known.get(key) in (SECRET, COMPUTED) else known.get(key) for key in _PROVIDER_SETTINGS
            }


def _made_up_outputs(kind: str, inputs: dict[str, Any]) -> dict[str, Any]:
    match kind:
        case "Account":
            return {
                "email": f"{inputs.get('accountId')}@{inputs.get('project')}.iam.gserviceaccount.com",
                "uniqueId": "1",
            }
        case "Cluster":
            return {"controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"endpoint": "cluster.invalid"}}}
        case "IAMCustomRole":
            return {"name": f"projects/{inputs.get('project')}/roles/{inputs.get('roleId')}"}
        case "GlobalAddress":
            return {"address": "192.0.2.1"}
    return {}
