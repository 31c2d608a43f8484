"""What a pool costs, given the pods on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from gke_ai.catalog.prices import HOURS_PER_MONTH, disk_price
from gke_ai.planning.cost.estimate import CostLine, Range, dollars, priced_line
from gke_ai.planning.pools.pool import Pool
from gke_ai.planning.scheduling.fit import idle_nodes
from gke_ai.planning.scheduling.pod_group import PodGroup
from gke_ai.programs.schedule import MINUTES_PER_WEEK, is_active


def pool_costs(pool: Pool) -> list[CostLine]:
    """Bill a pool's nodes in each of its modes, and their boot disks."""
    counts = [_node_counts(pool, is_fallback=mode != pool.mode) for mode in pool.modes_in_use]
    lines = []
    for mode, (now, average) in zip(pool.modes_in_use, counts, strict=True):
        part = "nodes" if mode == pool.mode else f"fallback-{mode}"
        item = f"{pool.machine.name}, {mode}"
        lines.append(priced_line(f"pools.{pool.name}/{part}", pool.name, item, pool.node_price(mode), now, average))
    now, average = (Range.total(each) for each in zip(*counts, strict=True))
    disk, item = disk_price(pool.disk_type, pool.disk_gb, pool.region), f"{pool.disk_gb} GB {pool.disk_type} disks"
    lines.append(priced_line(f"pools.{pool.name}/disks", pool.name, item, disk, now, average))
    return [
        replace(line, price_key=f"{pool.path}.node_hourly_usd", is_accelerator=bool(pool.hardware)) for line in lines
    ]


def explain_choice(pool: Pool) -> str:
    """Say why the pool has its mode, and what that costs over its first choice."""
    reason = f"It uses {pool.mode}, since {pool.choice.reason}."
    chosen, first = pool.node_price(pool.mode), pool.node_price(pool.modes[0])
    if chosen and first and (extra := (chosen.hourly - first.hourly) * pool.max_nodes):
        more = "more" if extra > 0 else "less"
        return f"{reason} At full size that is {dollars(abs(extra))} an hour {more} than {pool.modes[0]}."
    return reason


def _node_counts(pool: Pool, *, is_fallback: bool) -> tuple[Range, Range]:
    """Count the nodes that are billed: at any one time, and on average over a month."""
    groups = pool.pod_groups
    week = [(part, idle_nodes(pool, active), active) for part, active in _parts_of_the_week(groups)]
    # A pool with no pods of ours is there for the user's own, which may run at any time.
    busy = sum(part for part, _, active in week if not groups or any(not group.deadline_hours for group in active))
    busy = min(busy + sum(group.deadline_hours for group in groups) / HOURS_PER_MONTH, 1)
    if is_fallback:
        return Range(0, pool.max_nodes), Range(0, pool.max_nodes * busy)
    average = Range(
        sum(part * nodes for part, nodes, _ in week), pool.min_nodes + (pool.max_nodes - pool.min_nodes) * busy
    )
    return Range(min(nodes for _, nodes, _ in week), pool.max_nodes), average


def _parts_of_the_week(groups: Sequence[PodGroup]) -> Iterator[tuple[float, list[PodGroup]]]:
    """List each stretch in which no schedule opens or closes: its share of the week, and the pods that run in it."""
    edges = {
        edge % MINUTES_PER_WEEK
        for group in groups
        for start, length in group.active_hours
        for edge in (start, start + length)
    }
    for start, end in pairwise(sorted({0, *edges, MINUTES_PER_WEEK})):
        active = [group for group in groups if not group.active_hours or is_active(start, group.active_hours)]
        yield (end - start) / MINUTES_PER_WEEK, active
