"""Imports the providers' largest modules quickly, once a stack has passed its checks."""

import gc
from collections.abc import Callable
from functools import cache
from importlib import import_module

_FOR_ANY_STACK = ("pulumi_gcp.compute",)
_FOR_A_CLUSTER = ("pulumi_gcp.container", "pulumi_kubernetes.core.v1", "pulumi_kubernetes.apps.v1")


def import_sdks(*, has_cluster: bool, stop: Callable[[], bool] = lambda: False) -> None:
    """Import what a stack will need, one module at a time until `stop` says so. The rest load when first used."""
    for name in (*_FOR_ANY_STACK, *(_FOR_A_CLUSTER if has_cluster else ())):
        if not stop():
            _import(name)


@cache
def _import(name: str) -> None:
    # They define thousands of classes and make no garbage, so collecting would only double the time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        vars(import_module(name))  # The SDKs' modules run when they are first read.
        gc.freeze()
    finally:
        if was_enabled:
            gc.enable()
