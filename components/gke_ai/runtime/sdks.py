"""Imports the providers' modules quickly, once a stack has passed its checks."""

import gc
from collections.abc import Callable
from functools import cache
from importlib import import_module

from gke_ai.runtime.pulumi_internals import load_classes_singly

_COMPUTE = "pulumi_gcp.compute"
_FOR_ANY_STACK = (f"{_COMPUTE}.network", "pulumi_gcp.projects", "pulumi_gcp.serviceaccount")
_FOR_A_CLUSTER = ("pulumi_gcp.container", "pulumi_kubernetes.core.v1", "pulumi_kubernetes.apps.v1")

# At Python's default of 700, the collector walks the SDKs' thousands of classes again and again.
_ALLOCATIONS_PER_COLLECTION = 200_000


def import_sdks(*, has_cluster: bool, stop: Callable[[], bool] = lambda: False) -> None:
    """Import what a stack will need, one module at a time until `stop` says so. The rest load when first used."""
    _prepare()
    for name in (*_FOR_ANY_STACK, *(_FOR_A_CLUSTER if has_cluster else ())):
        if not stop():
            _import(name)


@cache
def _prepare() -> None:
    gc.set_threshold(max(gc.get_threshold()[0], _ALLOCATIONS_PER_COLLECTION))
    load_classes_singly(import_module("pulumi_gcp").compute)


@cache
def _import(name: str) -> None:
    dir(import_module(name))  # The SDKs' modules run when they are first read.
    gc.freeze()
