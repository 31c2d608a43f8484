"""What GKE makes in the VPC for a Gateway, at its worst: it removes none of it.

The names are from GKE's page on firewall rules, and the description from `NegDescription` in kubernetes/ingress-gce.
GoogleCloudPlatform/accelerated-platforms lists both kinds as blocking the deletion of a network.
"""

import json
import threading

from tests.rig.google_shapes import Refusal
from tests.rig.resources import CLUSTER

COMPUTE = "https://www.googleapis.com/compute/v1"


class GatewayController:
    """Follows the providers' journal, so it needs no Kubernetes API server."""

    def __init__(self):
        self.journal = []
        self.busy_deletes = 0
        """How many more deletes of an endpoint group are refused, while its backend service is on its way out."""
        self._read, self._cluster, self._routes = 0, None, {}
        self._groups, self._firewalls = {}, {}
        self._lock = threading.Lock()

    @property
    def groups(self):
        self._catch_up()
        return self._groups

    @property
    def firewalls(self):
        self._catch_up()
        return self._firewalls

    def add_group(self, network, namespace, service, subnet="", zone="us-central1-a"):
        name = f"k8s1-{network.rpartition('/')[2]}-{namespace}-{service}"
        description = {"cluster-uid": "19a7a1cc", "namespace": namespace, "service-name": service, "port": "80"}
        self._groups[name] = {
            "name": name,
            "description": json.dumps(description),
            "networkEndpointType": "GCE_VM_IP_PORT",
            "network": _url(network, "global/networks"),
            "subnetwork": subnet and _url(subnet, f"regions/{zone[:-2]}/subnetworks"),
            "zone": f"{COMPUTE}/projects/{network.split('/')[1]}/zones/{zone}",
        }
        return name

    def add_firewall(self, network, name=None):
        name = name or f"gkegw1-4v0d-l7-{network.rpartition('/')[2]}-global"
        self._firewalls[name] = {"name": name, "network": _url(network, "global/networks")}
        return name

    def delete_group(self, name):
        if name not in self.groups:
            raise Refusal(404, f"The resource '{name}' was not found")
        is_routed = name in self._routes.values()
        if is_routed or self.busy_deletes:
            self.busy_deletes -= not is_routed
            raise Refusal(400, f"The network_endpoint_group resource '{name}' is already being used by 'gkegw1-4v0d'")
        del self._groups[name]

    def delete_firewall(self, name):
        if not self.firewalls.pop(name, None):
            raise Refusal(404, f"The resource '{name}' was not found")

    def users_of(self, kind, name):
        """What keeps this `network` or `subnetwork` from being deleted."""
        everything = [*self.groups.values(), *self.firewalls.values()]
        return [each["name"] for each in everything if each.get(kind, "").endswith(f"/{name}")]

    def _catch_up(self):
        with self._lock:
            for operation, resource in self.journal[self._read :]:
                self._read += 1
                if resource.type == CLUSTER:
                    self._cluster = resource
                elif resource.kind == "HTTPRoute" and operation == "delete":
                    self._routes.pop(resource.urn, None)
                elif resource.kind == "HTTPRoute" and self._cluster:
                    self._add_route(resource)

    def _add_route(self, route):
        network, subnet = self._cluster.get("network"), self._cluster.get("subnetwork")
        for rule in route.get("spec.rules"):
            for backend in rule.get("backendRefs", []):
                self._routes[route.urn] = self.add_group(
                    network, route.get("metadata.namespace"), backend["name"], subnet
                )
                self.add_firewall(network)


def _url(path, collection):
    return f"{COMPUTE}/projects/{path.split('/')[1]}/{collection}/{path.rpartition('/')[2]}"
