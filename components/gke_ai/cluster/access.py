"""How Pulumi reaches a cluster's Kubernetes API."""

import json

import pulumi

from gke_ai.runtime.component import GoogleProject
from gke_ai.runtime.session import AUTH_PLUGIN


def kubeconfig(
    name: str, project: GoogleProject, host: pulumi.Input[str], certificate_authority: str | None = None
) -> pulumi.Output[str]:
    """It holds no token, which would expire in the state file.

    The DNS endpoint's certificate is publicly signed, and would be rejected if the cluster's own CA were given.
    """
    impersonate = impersonated_account(project)
    return pulumi.Output.all(host, impersonate).apply(lambda known: _render(name, certificate_authority, *known))


def impersonated_account(project: GoogleProject) -> pulumi.Input[str] | None:
    """Returns the service account that the Google provider acts as, if it has one."""
    if project.provider:
        account: pulumi.Output[str] | None = pulumi.get(project.provider, "impersonate_service_account")
        return account
    return pulumi.Config("gcp").get("impersonateServiceAccount")


def _render(name: str, certificate_authority: str | None, host: str, impersonate: str | None) -> str:
    server = {"server": f"https://{host}"}
    if certificate_authority:
        server["certificate-authority-data"] = certificate_authority
    # Sign in as the Google provider does. Left to itself, the plugin would use gcloud's own account.
    sign_in = f"--impersonate_service_account={impersonate}" if impersonate else "--use_application_default_credentials"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": AUTH_PLUGIN, "args": [sign_in]}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": server}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "users": [{"name": name, "user": {"exec": plugin}}],
        }
    )
