"""Stands in for what an offline plan cannot know: secrets, and the answers of look-ups."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pulumi

from gke_ai.runtime.pulumi_internals import SECRET

_TYPES = ("", "_object", "_int", "_float", "_bool")


@contextmanager
def placeholders(needs: list[str], *, for_look_ups: bool) -> Iterator[None]:
    """Replace Pulumi's functions for a while. Each secret that is required and not set is added to `needs`."""
    with ExitStack() as undo:

        def replace(owner: object, name: str, stand_in: object) -> None:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)

        for method in (f"{verb}_secret{type_}" for verb in ("get", "require") for type_ in _TYPES):
            replace(pulumi.Config, method, _secret_getter(method, needs))
        if for_look_ups:
            # An unknown skips the program's `apply`, where an empty answer would crash it.
            replace(pulumi.runtime, "invoke_output", lambda *_, **__: pulumi.Output.from_input(pulumi.UNKNOWN))
        yield


def _secret_getter(method: str, needs: list[str]) -> Callable[..., Any]:
    """A secret that is not set yet is something to do before `pulumi up`, and no reason not to plan."""
    original = getattr(pulumi.Config, method)

    def get(config: pulumi.Config, key: str, *args: Any, **kwargs: Any) -> Any:
        value = config.get(key)
        if value is None and method.startswith("require"):
            needs.append(key if config.name == pulumi.get_project() else config.full_key(key))
        elif value != SECRET:
            return original(config, key, *args, **kwargs)
        return pulumi.Output.secret(SECRET if method.endswith("secret") else pulumi.UNKNOWN)

    return get
