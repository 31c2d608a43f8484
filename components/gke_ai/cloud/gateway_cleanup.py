"""The dynamic provider that deletes what GKE leaves in our VPC after a Gateway is gone.

Users' state names `GatewayCleanupProvider` by this module's path, and `pulumi destroy` imports it from there. Keep
that name importable, and keep reading the inputs that earlier releases stored.
"""

from typing import Any

from pulumi import dynamic

_IDENTITY = ("project", "network", "namespace", "service")
_SIGN_IN = ("endpoint", "impersonate")


class GatewayCleanupProvider(dynamic.ResourceProvider):
    """Creates nothing. It has no attributes, so its pickle holds only its name."""

    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        """Records the inputs for `delete`."""
        return dynamic.CreateResult("/".join(props[key] for key in _IDENTITY), dict(props))

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        """Asks for a replacement when the network or the Service changes, so that the old one is cleaned up."""
        changed = [key for key in (*_IDENTITY, *_SIGN_IN) if _olds.get(key) != _news.get(key)]
        return dynamic.DiffResult(changes=bool(changed), replaces=[key for key in changed if key in _IDENTITY])

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.UpdateResult:
        """Records the new inputs."""
        return dynamic.UpdateResult(dict(_news))

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        """Deletes the Service's network endpoint groups, and the firewall rule if no other Gateway needs it."""
        # Google's libraries are slow to load, and only a delete needs them.
        from gke_ai.cloud.client import Client
        from gke_ai.cloud.credentials import access_token
        from gke_ai.cloud.gateway_leftovers import delete_leftovers

        project, network, namespace, service = (_props[key] for key in _IDENTITY)
        client = Client(project, access_token(_props.get("impersonate")), {"compute": _props.get("endpoint") or ""})
        delete_leftovers(client, project, network, namespace, service)
