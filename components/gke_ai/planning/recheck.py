"""Compares a plan that was made without quota with the same stack planned again with it."""

from gke_ai.planning.demand import Choice
from gke_ai.planning.findings import Finding
from gke_ai.planning.plan import Plan


def changed_modes(before: Plan, after: Plan) -> list[Finding]:
    """Returns an error for each pool or TPU VM whose capacity mode, and so its price, is not the one previewed."""
    previewed = _choices(before)
    return [
        Finding(
            f"{path}.capacity",
            f"It was planned as {previewed[path].mode} before quota could be read, and now takes {choice.mode}, "
            f"since {choice.reason}. Run `pulumi up` again to see the new cost and accept it.",
        )
        for path, choice in _choices(after).items()
        if choice.mode != previewed.get(path, choice).mode
    ]


def _choices(plan: Plan) -> dict[str, Choice]:
    pools = {pool.path: pool.choice for pool in plan.pools.values()}
    return pools | {vm.path: vm.choice for vm in plan.tpu_vms.values()}
