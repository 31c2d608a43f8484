"""Google and Kubernetes resources, registered by type token.

Importing the providers' generated classes takes longer than all the rest of a preview, so inputs are written as the
engine gets them. The tests hold every one against the providers' own schemas.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import pulumi

Inputs = Mapping[str, Any]


class Child(pulumi.CustomResource):
    """A resource inside a component. Depend on it, read its `id`, or read a property with `output`."""

    def __init__(
        self, token: str, name: str, inputs: Inputs, opts: pulumi.ResourceOptions, outputs: Sequence[str] = ()
    ) -> None:
        opts.version = plugin_version(token.partition(":")[0])
        super().__init__(token, name, {**dict.fromkeys(outputs), **_without_none(inputs)}, opts)

    def output(self, name: str) -> pulumi.Output[Any]:
        """Any input that was set, or an output that the component asked for, by its camelCase name."""
        found = self.__dict__.get(name)
        if not isinstance(found, pulumi.Output):
            there = sorted(key for key, value in self.__dict__.items() if isinstance(value, pulumi.Output))
            raise KeyError(f"{name} is not among {', '.join(there)}. Read it with the provider's own `get`.")
        return found


def hold_dependents(resource: pulumi.Resource, until: pulumi.Output[Any]) -> None:
    """Makes whatever depends on the resource wait for `until` as well, and fail if that does.

    The SDK waits for a dependency by awaiting its URN, which it keeps in the instance's dictionary.
    """
    resource.__dict__["urn"] = resource.urn.apply(lambda urn: _after(until, urn))


async def _after(until: pulumi.Output[Any], urn: str) -> str:
    await until.future()
    return urn


@cache
def plugin_version(package: str) -> str:
    """The installed SDK's, so that our resources and the caller's share one plugin."""
    return version(f"pulumi_{package}")


def google_token(kind: str) -> str:
    """`container.NodePool` is `gcp:container/nodePool:NodePool`."""
    module, name = kind.split(".")
    return f"gcp:{module}/{name[0].lower()}{name[1:]}:{name}"


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list | tuple) else value
