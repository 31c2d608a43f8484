"""Compares a plan that was made without quota with the same stack planned again with it."""

from gke_ai.planning.findings import Finding
from gke_ai.planning.plan import Plan
from gke_ai.planning.pools.pool import Pool
from gke_ai.planning.training.tpu_vms import Vm


def changed_modes(before: Plan, after: Plan) -> list[Finding]:
    """Return an error for each pool or TPU VM whose capacity mode, and so its price, is not the one previewed."""
    return [
        Finding(
            f"{new.path}.capacity",
            f"It was planned as {old.choice.mode} before quota could be read, and now takes {new.choice.mode}, "
            f"since {new.choice.reason}. Run `pulumi up` again to see the new cost and accept it.",
        )
        for key, new in after.records.items()
        if isinstance(new, Pool | Vm) and isinstance(old := before.records.get(key), Pool | Vm)
        if old.choice.mode != new.choice.mode
    ]
