"""Picks one option for each of several demands, so that together they stay within shared limits.

This is bin packing, so the search is exact but bounded. Limits that cannot bind are dropped first, which
leaves small independent groups.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Vector = tuple[int, ...]

MAX_STEPS = 30_000


class SearchLimitError(Exception):
    """The search reached its limit, which says nothing about whether an answer exists."""


@dataclass(frozen=True)
class Group(Generic[Key]):
    """Demands that compete, by index, and the limits that they compete for."""

    members: list[int]
    limits: list[Key]


def competing_groups(
    options: Sequence[Sequence[Mapping[Key, int]]], room: Callable[[Key], float]
) -> Iterator[Group[Key]]:
    """Split demands into groups that cannot affect each other. Each demand is in one."""
    worst: Counter[Key] = Counter()
    users: dict[Key, list[int]] = defaultdict(list)
    touched = [dict.fromkeys(key for option in own for key in option) for own in options]
    for index, own in enumerate(options):
        for key in touched[index]:
            worst[key] += max(option.get(key, 0) for option in own)
            users[key].append(index)
    contested = {key for key in worst if worst[key] > room(key)}
    seen: set[int] = set()
    for first in range(len(options)):
        if first in seen:
            continue
        seen.add(first)
        members, limits = [first], []
        for member in members:
            for key in touched[member]:
                if key in contested:
                    contested.remove(key)
                    limits.append(key)
                    members += [user for user in users[key] if user not in seen]
                    seen.update(users[key])
        yield Group(sorted(members), limits)


def pick(options: Sequence[tuple[Vector, ...]], room: Vector, kinds: Sequence[Hashable]) -> list[int] | None:
    """Return the index of each demand's option, or None if no choice fits. Earlier demands get their way first.

    Limits of the same kind count the same resource, such as chips, so that their sum is a limit too.
    """
    try:
        return _search(options, room, kinds)
    except SearchLimitError:
        # Placing the largest first solves most hard cases, at the cost of the order of preference.
        order = sorted(range(len(options)), key=lambda index: (-min(map(sum, options[index])), options[index]))
        picks = _search([options[index] for index in order], room, kinds)
        return picks and [choice for _, choice in sorted(zip(order, picks, strict=True))]


def _search(options: Sequence[tuple[Vector, ...]], room: Vector, kinds: Sequence[Hashable]) -> list[int] | None:
    bounds = _RemainingBounds(options, kinds)
    start = bounds.usable(0, room)
    if start is None:
        return None
    twins = _earlier_twins(options)
    dead_ends: set[tuple[int, Vector]] = set()
    picks: list[int] = []
    rooms, attempt = [start], 0
    for _ in range(MAX_STEPS + sum(map(len, options))):
        depth = len(picks)
        if depth == len(options):
            return picks
        if (twin := twins[depth]) is not None:
            attempt = max(attempt, picks[twin])  # Swapping two alike gives nothing new.
        if attempt == len(options[depth]):
            if not picks:
                return None
            dead_ends.add((depth, rooms.pop()))
            attempt = picks.pop() + 1
            continue
        taken = options[depth][attempt]
        left = bounds.usable(depth + 1, tuple(a - b for a, b in zip(rooms[-1], taken, strict=True)))
        if left is None or (depth + 1, left) in dead_ends:
            attempt += 1
        else:
            picks.append(attempt)
            rooms.append(left)
            attempt = 0
    raise SearchLimitError


def _earlier_twins(options: Sequence[tuple[Vector, ...]]) -> list[int | None]:
    last: dict[tuple[Vector, ...], int] = {}
    twins = []
    for index, own in enumerate(options):
        twins.append(last.get(own))
        last[own] = index
    return twins


class _RemainingBounds:
    """What the demands from each position onwards need at least, and could use at most."""

    def __init__(self, options: Sequence[tuple[Vector, ...]], kinds: Sequence[Hashable]) -> None:
        limits = range(len(kinds))
        sums: set[tuple[int, ...]] = {(limit,) for limit in limits}
        for own in set(options):
            varying = [limit for limit in limits if len({option[limit] for option in own}) > 1]
            sums |= {tuple(limit for limit in varying if kinds[limit] == kinds[one]) for one in varying}
        self.sums = sorted(sums)
        self.minimum = [[0] * len(self.sums)]
        self.max_units = [[0] * len(kinds)]
        self.gcd = [[0] * len(kinds)]
        for own in reversed(options):
            minimum = [min(sum(option[limit] for limit in part) for option in own) for part in self.sums]
            columns = list(zip(*own, strict=True))
            self.minimum.append([a + b for a, b in zip(self.minimum[-1], minimum, strict=True)])
            self.max_units.append([a + max(b) for a, b in zip(self.max_units[-1], columns, strict=True)])
            self.gcd.append([math.gcd(a, *b) for a, b in zip(self.gcd[-1], columns, strict=True)])
        for table in (self.minimum, self.max_units, self.gcd):
            table.reverse()

    def usable(self, position: int, room: Vector) -> Vector | None:
        """The part of `room` that they could use, or None if it is surely too little."""
        if min(room, default=0) < 0:
            return None
        usable = tuple(
            min(left - left % gcd, maximum) if gcd else 0
            for left, maximum, gcd in zip(room, self.max_units[position], self.gcd[position], strict=True)
        )
        for part, minimum in zip(self.sums, self.minimum[position], strict=True):
            if minimum and sum(usable[limit] for limit in part) < minimum:
                return None
        return usable
