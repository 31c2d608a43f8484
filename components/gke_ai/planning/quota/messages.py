"""Messages about quota. Each gives the arithmetic, the metric and where to ask for more."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from gke_ai.catalog.modes import Mode
from gke_ai.catalog.quotas import ANY_MODE
from gke_ai.planning.quota.demand import Demand, NodeFootprint
from gke_ai.planning.quota.limits import Unreadable
from gke_ai.planning.quota.replies import GLOBAL
from gke_ai.planning.quota.usage import Options, QuotaKey, QuotaUsage, running
from gke_ai.spelling import listed

NOT_READ = (
    "Quota was not read, so each pool takes its first capacity mode. "
    "Pass Google's figures with --quota, or run `pulumi preview`, which reads them."
)


def path_of(demand: Demand) -> str:
    """Return the key that a finding about a demand points to."""
    cpu_only = isinstance(demand.unit, NodeFootprint) and demand.unit.accelerator is None
    return demand.path if cpu_only else f"{demand.path}.capacity"


def _units(demand: Demand, count: int) -> str:
    return _count(count, "nodes" if isinstance(demand.unit, NodeFootprint) else "TPU VMs")


def _count(number: float, unit: str, kind: str = "") -> str:
    return " ".join(filter(None, [f"{number:.0f}", kind, unit.removesuffix("s") if number == 1 else unit]))


def _amount(number: float, key: QuotaKey) -> str:
    return _count(number, key.metric.unit)


def _where(key: QuotaKey) -> str:
    return "across all regions" if key.location == GLOBAL else f"in {key.location}"


def _free(usage: QuotaUsage, key: QuotaKey, own: int = 0, word: str = " free") -> str:
    """As in "4 of 8 free (METRIC)". `own` is what the demand at hand has already allocated."""
    limit, used = usage.reading(key)
    others = usage.allocated[key] - own
    free = max(0, usage.available(key) - others)
    at_most = "at most " if used is None and free else ""
    after = f" after {others} for the rest of the stack" if others else ""
    return f"{at_most}{free:.0f} of {limit:.0f}{word}{after} ({key.metric})"


def _ask(usage: QuotaUsage, key: QuotaKey, total: int, kind: str = "", *, name: bool = False) -> str:
    """`total` is what the whole stack would use."""
    more = _count(usage.missing(key, total), key.metric.unit, f"more {kind}".strip())
    return f"Ask for {more}{f' ({key.metric})' if name else ''}: {usage.quotas.link(key.metric)}"


def _unit_and_location(key: QuotaKey) -> tuple[str, str]:
    """What runs out, whichever quota a mode takes it from."""
    return key.metric.unit, key.location


def does_not_fit(usage: QuotaUsage, demand: Demand, growth: Options) -> str:
    """Explain a demand that fits in none of its modes."""
    own = usage.committed(demand)
    by_unit_and_location: dict[tuple[str, str], dict[Mode, QuotaKey]] = defaultdict(dict)
    for mode, amounts in growth.items():
        for key in usage.short(amounts):
            by_unit_and_location[_unit_and_location(key)][mode] = key
    first_mode = next(iter(growth))
    sentences, asks = [], []
    for keys in by_unit_and_location.values():
        (mode, key), *others = keys.items()
        each = usage.per_unit(demand.unit, mode).amounts.get(key, 0)
        need = growth[mode][key] + own[key]
        times = f" ({_units(demand, demand.needed)} x {each})" if each < need == demand.needed * each else ""
        sentences.append(f"{_amount(need, key)} needed {_where(key)}{times}.")
        shared = key.metric in ANY_MODE or (len(growth) > 1 and [*keys.values()] == [key] * len(growth))
        has = [f"{'The project' if shared else mode.capitalize()} has {_free(usage, key, own[key])}"]
        has += [f"{mode} {_free(usage, other, own[other], '')}" for mode, other in others if not shared]
        sentences.append(f"{', '.join(has)}.")
        if mode == first_mode:
            kind = "" if shared or usage.per_unit(demand.unit, mode).borrowed else mode
            asks.append(_ask(usage, key, usage.allocated[key] + growth[mode][key], kind))
    for mode in growth:
        for preemptible, standard in usage.per_unit(demand.unit, mode).borrowed:
            if any(key.metric == standard for key in usage.short(growth[mode])):
                sentences.append(f"{preemptible} is 0, which leaves {mode} only the standard quota.")
    if demand.live_mode and len(demand.modes) > 1:
        sentences.append(f"It stays on {demand.live_mode} while `capacity` lists that: a change replaces it.")
    return " ".join(filter(None, [*sentences, demand.hint, *asks]))


def do_not_fit_together(usage: QuotaUsage, group: Sequence[tuple[Demand, Options]], keys: Sequence[QuotaKey]) -> str:
    """Explain demands that each fit alone."""
    sentences = [f"{listed(demand.path for demand, _ in group)} each fit the quota alone, but not together."]
    for resource in dict.fromkeys(map(_unit_and_location, keys)):
        alike = [key for key in keys if _unit_and_location(key) == resource]
        needs = [max(growth[key] for growth in options.values() for key in alike) for _, options in group]
        terms = [str(need) for need in needs if need]
        total = f"{' + '.join(terms)} = " * (1 < len(terms) <= 8) + _amount(sum(needs), alike[0])
        free = listed(_free(usage, key) for key in alike)
        sentences.append(f"They need {total} {_where(alike[0])}, with {free}.")
        if len(alike) > 1 and sum(needs) <= sum(map(usage.left, alike)):
            sentences.append("A pool cannot be split across modes.")
    sentences += dict.fromkeys(demand.hint for demand, _ in group if demand.hint)
    first_choices: Counter[QuotaKey] = Counter()
    for _, options in group:
        first_choices.update(next(iter(options.values())))
    for key in usage.short(first_choices):
        total_used = usage.allocated[key] + first_choices[key]
        sentences.append(_ask(usage, key, total_used, name=len(keys) > 1))
    return " ".join(sentences)


def search_limit(demands: Sequence[Demand]) -> str:
    """Explain a search that stopped at its limit."""
    return (
        f"{listed(demand.path for demand in demands)} do not all fit in their first capacity mode, and the "
        "search for a mix that fits stopped at its limit. One may exist. Give the largest a single mode each."
    )


def reason(usage: QuotaUsage, demand: Demand, mode: Mode, wanted: Options) -> str:
    """Say why a mode was chosen, given what every other demand has allocated."""
    passed_over = []
    for earlier in demand.modes[: demand.modes.index(mode)]:
        for key in usage.short(wanted[earlier])[:1]:
            after = " once the rest of the stack has its share" if usage.allocated[key] else ""
            passed_over.append(
                f"{earlier} quota ({key.metric}) leaves {usage.left(key):.0f} of the "
                f"{_amount(wanted[earlier][key], key)} needed{after}"
            )
    if mode != demand.modes[0] and not passed_over:
        passed_over.append("the rest of the stack needs the quota of its earlier choices")
    lead = ", ".join(passed_over) or f"it is the {'first' if len(demand.modes) > 1 else 'only'} choice"
    if mode == "reservation":
        return f"{lead}, and a reservation needs no accelerator quota"
    if not wanted[mode]:
        return lead
    key = next(iter(wanted[mode]))
    limit = usage.reading(key).limit
    if not usage.known(key):
        return f"{lead}, and its quota could not be checked"
    if limit == math.inf:
        return f"{lead}, and its quota has no limit"
    kind = f"{mode} " if passed_over else ""
    return f"{lead}, and {usage.left(key):.0f} of {limit:.0f} {kind}{key.metric.unit} are free"


def out_of_reach(usage: QuotaUsage, demand: Demand, mode: Mode, reach: int, key: QuotaKey, allocated: int) -> str:
    """Explain a pool that cannot grow to its maximum."""
    each = usage.per_unit(demand.unit, mode).amounts[key]
    total, own = demand.max_units * each, allocated * each
    keeps = "What runs now stays, but may not come back if it stops. " * (running(demand, mode) > reach)
    return (
        f"{mode.capitalize()} quota lets it reach {reach} of its {_units(demand, demand.max_units)}. {keeps}"
        f"At full size it needs {_amount(total, key)} {_where(key)}, with {_free(usage, key, own)}. "
        f"{_ask(usage, key, usage.allocated[key] - own + total)}"
    )


def not_all_at_once(usage: QuotaUsage, paths: Sequence[str], key: QuotaKey, total: int) -> str:
    """Explain pools that grow into the same spare quota."""
    who = listed(paths) if len(paths) > 1 else "its pools"
    return (
        f"{who} cannot all be at full size at once. That takes {_amount(total, key)} {_where(key)}, "
        f"with {_free(usage, key, usage.allocated[key])}. {_ask(usage, key, total)}"
    )


def borrowing(usage: QuotaUsage, demand: Demand, mode: Mode) -> str:
    """Explain spot capacity that was checked against the standard quota."""
    preemptible, standard = zip(*usage.per_unit(demand.unit, mode).borrowed, strict=True)
    return (
        f"The project has no {listed(preemptible)} quota, so {mode} was checked against {listed(standard)}. "
        "Google runs it on that, unless the project has ever asked for preemptible quota. "
        "If no nodes come, ask for some or use on-demand."
    )


def unknown(names: Sequence[str], cause: Unreadable) -> str:
    """Explain quotas that could not be read."""
    return f"{listed(names, limit=4)} could not be checked: {cause.reason}. {cause.fix}"
