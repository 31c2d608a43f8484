"""Puts a Deployment on the internet, over HTTPS."""

from dataclasses import dataclass

import pulumi

from gke_ai.args.public import Iap, PublicAddress
from gke_ai.cluster.member import NO_WAIT, ClusterMember
from gke_ai.kubernetes import objects
from gke_ai.kubernetes.pods import Manifest
from gke_ai.runtime.child import Child
from gke_ai.serving.gateway import Backend, create_gateway
from gke_ai.serving.gateway_cleanup import create_cleanup

GUARDED = {"gke-ai/guarded": "true"}
"""Only pods that ask for a password or key carry this, and a public Service selects no others.

So even half-way through an update that adds or removes a domain, nothing public leads to an open pod.
"""

_GOOGLE_FRONT_ENDS = ("35.191.0.0/16", "130.211.0.0/22")


@dataclass(frozen=True)
class Published:
    url: str
    route: Child
    dns_record: pulumi.Input[str] | None
    """The record that the user must create, if we could not."""


def public_peers(address: PublicAddress) -> list[Manifest]:
    if address.ingress_class:
        return [objects.from_namespace(address.ingress_namespace)]
    return [{"ipBlock": {"cidr": cidr}} for cidr in _GOOGLE_FRONT_ENDS]


def publish(
    owner: ClusterMember, address: PublicAddress, backend: Backend, path: str, iap: Iap | None = None
) -> Published:
    name, url = f"{owner.name}-public", f"https://{address.domain}"
    cleanup = [] if address.ingress_class else create_cleanup(owner, name)
    service = owner.kubernetes(
        "core/v1:Service",
        name,
        objects.service(owner.name, {"http": backend.port}, GUARDED),
        annotations=NO_WAIT,
        depends_on=cleanup,
    )
    if address.ingress_class:
        ingress = _create_ingress(owner, name, address, backend, service)
        return Published(url, ingress, f"{address.domain}. A <the address of the {address.ingress_class} controller>")

    owner.cluster.require("the Gateway API", path)
    ip, route = create_gateway(owner, name, str(address.domain), backend, service, iap, cleanup)
    if not address.dns_zone:
        return Published(url, route, pulumi.Output.format("{0}. A {1}", address.domain, ip))
    record = {
        "managedZone": address.dns_zone,
        "name": f"{address.domain}.",
        "type": "A",
        "ttl": 300,
        "rrdatas": [ip],
    }
    owner.google("dns.RecordSet", name, {**record, "project": address.dns_project or owner.project.id})
    return Published(url, route, None)


def _create_ingress(owner: ClusterMember, name: str, address: PublicAddress, backend: Backend, service: Child) -> Child:
    target = {"service": {"name": name, "port": {"number": backend.port}}}
    paths = [{"path": backend.path, "pathType": "Prefix", "backend": target}]
    spec = {
        "ingressClassName": address.ingress_class,
        "tls": [{"hosts": [address.domain], "secretName": f"{name}-tls"}],
        "rules": [{"host": address.domain, "http": {"paths": paths}}],
    }
    annotations = {
        **NO_WAIT,
        "cert-manager.io/cluster-issuer": address.cluster_issuer,
        "kubernetes.io/ingress.allow-http": "false",
        "nginx.ingress.kubernetes.io/force-ssl-redirect": "true",
        "nginx.ingress.kubernetes.io/proxy-buffering": "off",
        "nginx.ingress.kubernetes.io/proxy-read-timeout": str(backend.timeout_seconds),
    }
    return owner.kubernetes(
        "networking.k8s.io/v1:Ingress",
        name,
        {"spec": spec},
        annotations=annotations,
        depends_on=[service, backend.deployment],
    )
