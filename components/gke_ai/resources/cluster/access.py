"""How Pulumi reaches a cluster's Kubernetes API."""

import json

import pulumi

from gke_ai.runtime.google import AUTH_PLUGIN, GoogleProject


def kubeconfig(
    name: str, project: GoogleProject, host: pulumi.Input[str], certificate_authority: str | None = None
) -> pulumi.Output[str]:
    """Write a kubeconfig. It holds no token, which would expire in the state file.

    The DNS endpoint's certificate is publicly signed, and would be rejected if the cluster's own CA were given.
    """
    known = pulumi.Output.all(host, project.impersonated_account)
    return known.apply(lambda values: _render(name, certificate_authority, *values))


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
