"""Deletes the network endpoint groups and the firewall rule that GKE made for a Gateway."""

import json
import time
from collections.abc import Callable

from gke_ai.cloud.apis import COMPUTE, Failure
from gke_ai.cloud.client import Client, Get, Json

POLL_SECONDS = 3.0
TIMEOUT_SECONDS = 600

_GROUPS = COMPUTE._replace(role="roles/compute.loadBalancerAdmin")
_FIREWALLS = COMPUTE._replace(role="roles/compute.securityAdmin")


class CleanupError(Exception):
    """Something that GKE left could not be listed or deleted."""


def delete_leftovers(client: Client, project: str, network: str, namespace: str, service: str) -> None:
    """Deletes one Service's endpoint groups in this network, and then the Gateways' firewall rule if it is unused."""
    root = f"projects/{project}"

    def listing(path: str, *query: tuple[str, str]) -> list[Json]:
        pages = client.read(Get(COMPUTE, f"{root}/{path}", query))
        if isinstance(pages, Failure):
            raise _error(f"list what GKE left in the network {network}", pages, project)
        return pages

    def is_in_network(item: Json) -> bool:
        return str(item.get("network", "")).endswith(f"/{root}/global/networks/{network}")

    def groups() -> list[Json]:
        pages = listing("aggregated/networkEndpointGroups", ("returnPartialSuccess", "true"))
        scopes = (scope for page in pages for scope in page.get("items", {}).values())
        return [group for scope in scopes for group in scope.get("networkEndpointGroups", ()) if is_in_network(group)]

    def own_groups() -> list[Get]:
        return [
            Get(_GROUPS, f"{root}/zones/{group['zone'].rpartition('/')[2]}/networkEndpointGroups/{group['name']}")
            for group in groups()
            if _service_of(group) == (namespace, service)
        ]

    def unused_rules() -> list[Get]:
        # All the Gateways of a network share one rule.
        if any(map(_service_of, groups())):
            return []
        rules = (rule for page in listing("global/firewalls") for rule in page.get("items", ()))
        return [
            Get(_FIREWALLS, f"{root}/global/firewalls/{rule['name']}")
            for rule in rules
            if is_in_network(rule) and rule["name"].startswith("gkegw1-")
        ]

    _delete_all(client, project, own_groups)
    _delete_all(client, project, unused_rules)


def _service_of(group: Json) -> tuple[str, str] | None:
    """The namespace and Service whose pods the group holds for a load balancer, as GKE's description gives them."""
    if group.get("networkEndpointType") != "GCE_VM_IP_PORT":
        return None
    try:
        description = json.loads(group["description"])
        return description["namespace"], description["service-name"]
    except (KeyError, TypeError, ValueError):
        return None


def _delete_all(client: Client, project: str, find: Callable[[], list[Get]]) -> None:
    """A delete is asynchronous, and is refused while the load balancer is still going, so only a listing tells."""
    deadline, last_reply = time.monotonic() + TIMEOUT_SECONDS, ""
    while left := find():
        if time.monotonic() > deadline:
            raise CleanupError(
                f"{left[0].path} is still there after {TIMEOUT_SECONDS / 60:g} minutes. {last_reply}"
                "Delete whatever uses it, then run the same Pulumi command again."
            )
        for item in left:
            if failure := client.delete(item):
                if failure.status in (401, 403) and not failure.transient:
                    raise _error(f"delete {item.path}", failure, project)
                last_reply = f"Google said: {failure.message.rstrip('.')}. "
        time.sleep(POLL_SECONDS)


def _error(action: str, failure: Failure, project: str) -> CleanupError:
    reason, fix = failure.explain(project, about_project=True)
    return CleanupError(f"Could not {action}: {reason}. {fix}")
