"""A GKE Gateway with a static address and a Google-managed certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from gke_ai.args.public import Iap
from gke_ai.cluster.member import ClusterMember
from gke_ai.kubernetes.pods import DRAIN_SECONDS, Manifest
from gke_ai.planning.scope import short_digest
from gke_ai.runtime.child import Child

_GATEWAY_GROUP = "gateway.networking.k8s.io"
# A policy's conditions are in its status, or in each of the status's `ancestors`. The two dots match both.
_WAIT_UNTIL_ATTACHED = {"pulumi.com/waitFor": "jsonpath={.status..conditions[?(@.type=='Attached')].status}=True"}


@dataclass(frozen=True)
class Backend:
    deployment: Child
    port: int
    path: str
    """The only prefix that is published."""
    health_path: str
    timeout_seconds: int = 3600
    """Answers come back over one long stream, which the default of 30 s would cut."""


def create_gateway(
    owner: ClusterMember,
    name: str,
    domain: str,
    backend: Backend,
    service: Child,
    iap: Iap | None,
    cleanup: Sequence[pulumi.Resource],
) -> tuple[pulumi.Output[str], Child]:
    """Returns the address, and the route to the backend."""
    own_name = owner.cluster.session.scope.name_for(owner.name, limit=54)
    compute = [owner.cluster.apis["compute"]]
    address = owner.google("compute.GlobalAddress", name, {"name": own_name}, ["address"], depends_on=compute)
    tls = {"name": own_name, "profile": "MODERN", "minTlsVersion": "TLS_1_2"}
    tls_policy = owner.google("compute.SSLPolicy", name, tls, depends_on=compute)
    certificates = _certificates(owner, name, own_name, domain)
    gateway = owner.kubernetes(
        f"{_GATEWAY_GROUP}/v1:Gateway",
        name,
        {
            "spec": {
                "gatewayClassName": "gke-l7-global-external-managed",
                "addresses": [{"type": "NamedAddress", "value": own_name}],
                "listeners": [
                    {"name": "http", "protocol": "HTTP", "port": 80},
                    {"name": "https", "protocol": "HTTPS", "port": 443},
                ],
            }
        },
        annotations={"networking.gke.io/certmap": own_name},
        # GKE installs the Gateway kinds some minutes after the cluster is up.
        depends_on=[address, tls_policy, certificates, backend.deployment, *cleanup],
        # Its load balancer goes first, and that can outlast Pulumi's ten minutes.
        custom_timeouts=pulumi.CustomTimeouts(delete="30m"),
    )

    def policy(kind: str, settings: Manifest, group: str = "", target: str = "Service", **options: Any) -> Child:
        spec = {"default": settings, "targetRef": {"group": group, "kind": target, "name": name}}
        return owner.kubernetes(
            f"networking.gke.io/v1:{kind}", name, {"spec": spec}, depends_on=[gateway, service], **options
        )

    def route(route_name: str, listener: str, rule: Manifest, after: list[Child]) -> Child:
        spec = {
            "parentRefs": [{"name": name, "sectionName": listener}],
            "hostnames": [domain],
            "rules": [rule],
        }
        return owner.kubernetes(f"{_GATEWAY_GROUP}/v1:HTTPRoute", route_name, {"spec": spec}, depends_on=after)

    policy("GCPGatewayPolicy", {"sslPolicy": own_name}, _GATEWAY_GROUP, "Gateway")
    health_check = {
        "type": "HTTP",
        "httpHealthCheck": {"requestPath": backend.health_path, "portSpecification": "USE_SERVING_PORT"},
    }
    policies = [policy("HealthCheckPolicy", {"config": health_check})]
    # Only one backend policy attaches to a Service, so IAP shares it with the timeout.
    # Without draining, the load balancer would cut off a stopping pod's answers.
    timeout = {"timeoutSec": backend.timeout_seconds, "connectionDraining": {"drainingTimeoutSec": DRAIN_SECONDS}}
    if iap:
        # GKE may attach it only once a route uses the Service, so the route cannot wait for it.
        policy(
            "GCPBackendPolicy",
            {**timeout, "iap": _iap(owner, iap)},
            annotations=_WAIT_UNTIL_ATTACHED,
            custom_timeouts=pulumi.CustomTimeouts(create="30m", update="30m"),
        )
    else:
        policies.append(policy("GCPBackendPolicy", timeout))
    redirect = {"type": "RequestRedirect", "requestRedirect": {"scheme": "https", "statusCode": 301}}
    route(f"{name}-redirect", "http", {"filters": [redirect]}, [gateway])
    to_backend = {
        "matches": [{"path": {"type": "PathPrefix", "value": backend.path}}],
        "backendRefs": [{"name": name, "port": backend.port}],
    }
    return address.output("address"), route(name, "https", to_backend, policies)


def _enable(owner: ClusterMember, api: str) -> list[Child]:
    """The cluster's APIs are waited for too, since a first `up` checks quota once they answer."""
    return [owner.enable_apis(api)[api], owner.cluster.apis["compute"]]


def _certificates(owner: ClusterMember, name: str, own_name: str, domain: str) -> Child:
    api = _enable(owner, "certificatemanager")
    # A certificate in use cannot be deleted, so a new domain's must come first, under a new name.
    per_domain = f"{own_name}-{short_digest(domain)}"
    certificate = owner.google(
        "certificatemanager.Certificate",
        name,
        {"name": per_domain, "managed": {"domains": [domain]}},
        depends_on=api,
        delete_before_replace=False,
    )
    certificate_map = owner.google("certificatemanager.CertificateMap", name, {"name": own_name}, depends_on=api)
    return owner.google(
        "certificatemanager.CertificateMapEntry",
        name,
        {
            "name": per_domain,
            "map": certificate_map.output("name"),
            "hostname": domain,
            "certificates": [certificate.id],
        },
        delete_before_replace=False,
    )


def _iap(owner: ClusterMember, iap: Iap) -> Manifest:
    api = _enable(owner, "iap")
    for member in iap.members:
        # GKE makes up the backend service's name later, so the grant cannot be narrower.
        grant = {"role": "roles/iap.httpsResourceAccessor", "member": member}
        owner.google("iap.WebTypeComputeIamMember", f"{owner.name}-{member}", grant, depends_on=api)
    secret = {"name": iap.client_secret_name} if iap.client_secret_name else None
    return {"enabled": True, "clientID": iap.client_id, "oauth2ClientSecret": secret}
