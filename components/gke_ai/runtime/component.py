"""What all components share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pulumi

from gke_ai.runtime.child import Child, Inputs, google_token

TYPE_PREFIX = "gke-ai:index:"


@dataclass(frozen=True)
class GoogleProject:
    id: pulumi.Input[str]
    provider: pulumi.ProviderResource | None
    labels: Mapping[str, str]
    wait_for_apis: Callable[[Mapping[str, Child]], None] | None = None


class Component(pulumi.ComponentResource):
    token: ClassVar[str]
    interchangeable_with: ClassVar[str | None] = None
    """A type whose children have the same physical names. Switching must update them, not make them twice."""

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None, project: GoogleProject) -> None:
        if self.interchangeable_with:
            alias = pulumi.Alias(type_=TYPE_PREFIX + self.interchangeable_with)
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=[alias]))
        super().__init__(TYPE_PREFIX + self.token, name, None, opts)
        self.name = name
        self.project = project

    def google(self, kind: str, name: str, inputs: Inputs, outputs: Sequence[str] = (), **options: Any) -> Child:
        # Physical names are fixed, so two copies cannot coexist, and would need twice the quota if they could.
        options.setdefault("delete_before_replace", True)
        provider = self.get_provider("gcp::") or self.project.provider
        opts = pulumi.ResourceOptions(parent=self, provider=provider, **options)
        return Child(google_token(kind), name, {"project": self.project.id, **inputs}, opts, outputs)

    def enable_apis(self, *apis: str) -> dict[str, Child]:
        """Enables APIs. What depends on one waits until it answers. They stay on at destroy, for others to use."""
        services = {
            api: self.google(
                "projects.Service",
                f"{self.name}-{api}",
                {"service": f"{api}.googleapis.com", "disableOnDestroy": False},
            )
            for api in apis
        }
        if self.project.wait_for_apis:
            self.project.wait_for_apis({f"{api}.googleapis.com": service for api, service in services.items()})
        return services


def provider_in(opts: pulumi.ResourceOptions | None, package: str) -> pulumi.ProviderResource | None:
    """The provider that the caller passed to this very component."""
    if opts is None:
        return None
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    return next((each for each in (opts.provider, *listed) if each and each.package == package), None)


def google_provider(opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource | None:
    return provider_in(opts, "gcp") or (opts.parent.get_provider("gcp::") if opts and opts.parent else None)
