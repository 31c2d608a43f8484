"""Reads the shapes in which Compute Engine, Cloud Quotas and Monitoring report quota."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

GLOBAL = "global"
ALLOCATION_USAGE = "serviceruntime.googleapis.com/quota/allocation/usage"

_EXPECTED = (
    "Expected the JSON of `gcloud compute regions describe`, `gcloud compute project-info describe`, "
    "a Cloud Quotas listing or Monitoring's quota usage series"
)


class Source(NamedTuple):
    """One request for quota figures."""

    api: Literal["compute", "limits", "usage"]
    scope: str
    """A region or "global" for Compute Engine, a service for limits, a metric type for usage."""


class Reading(NamedTuple):
    """A quota's limit and usage. None is unknown, and no limit at all is infinity."""

    limit: float | None
    usage: float | None


class Series(NamedTuple):
    """Identifies a quota's usage in Monitoring."""

    metric: str
    location: str
    family: str


class Row(NamedTuple):
    """A quota's limit in some locations."""

    locations: frozenset[str]
    family: str
    limit: float | None


class Listing(NamedTuple):
    """One quota, as Cloud Quotas lists it."""

    service: str
    metric: str
    rows: tuple[Row, ...]
    """From the most specific to the least."""

    def limit(self, location: str, family: str) -> float | None:
        matching = (row for row in self.rows if location in row.locations and row.family in ("", family))
        return next((row.limit for row in matching), None)


def family_usage(name: str) -> str:
    """Name the Monitoring metric type that has the usage of a quota with families."""
    return f"compute.googleapis.com/quota/{name.lower()}/usage"


@dataclass
class Replies:
    """Collects the figures in Google's replies."""

    compute: dict[str, dict[str, Reading]] = field(default_factory=dict)
    without_quotas: set[str] = field(default_factory=set)
    listings: dict[str, Listing] = field(default_factory=dict)
    usage: dict[Series, float] = field(default_factory=dict)
    project: str = ""

    def add(self, reply: object) -> None:
        try:
            for item in reply if isinstance(reply, list) else [reply]:
                self._add(item)
        except KeyError as missing:
            raise ValueError(f"a quota reply lacks its {missing} field. {_EXPECTED}.") from None
        except (AttributeError, TypeError):
            raise ValueError(f"a quota reply has a field of the wrong type. {_EXPECTED}.") from None

    def _add(self, reply: Any) -> None:
        match reply:
            case {"quotaInfos": list(infos)}:
                for info in infos:
                    self._add_listing(info)
            case {"quotaId": _}:
                self._add_listing(reply)
            case {"timeSeries": list(all_series)}:
                for series in all_series:
                    self._add_series(series)
            case {"kind": "compute#project"}:
                self._add_compute(GLOBAL, reply)
            case {"kind": "compute#region"}:
                self._add_compute(reply["name"], reply)
            case {"quotas": _, "name": str(name)} if "kind" not in reply:
                # `--format="json(name,quotas)"` drops the kind.
                is_region = re.fullmatch(r"(africa|asia|australia|europe|me|\w+america|us)-[a-z]+\d+", name)
                self._add_compute(name if is_region else GLOBAL, reply)
            case {"error": {"message": str(message)}}:
                raise ValueError(f"this is an error from Google, not a quota reply: {message}")
            case _:
                raise ValueError(f"this is not a quota reply. {_EXPECTED}.")

    def _add_compute(self, location: str, reply: Any) -> None:
        if owner := re.search(r"/projects/([^/]+)", reply.get("selfLink", "")):
            self.project = owner[1]
        if not reply.get("quotas"):
            self.without_quotas.add(location)
            return
        self.compute[location] = {
            quota["metric"]: Reading(_limit(quota["limit"]), _number(quota["usage"]) if "usage" in quota else None)
            for quota in reply["quotas"]
        }

    def _add_listing(self, info: Any) -> None:
        metric = info.get("metric", "")
        rows = tuple(_row(row) for row in info.get("dimensionsInfos", ()))
        service = info.get("service") or metric.partition("/")[0]
        self.listings[info["quotaId"].lower()] = Listing(service, metric, rows)

    def _add_series(self, series: Any) -> None:
        kind, labels = series["metric"]["type"], series["metric"].get("labels", {})
        if kind == ALLOCATION_USAGE:
            metric = labels["quota_metric"]
        elif own := re.fullmatch(r"(.+)/quota/(.+)/usage", kind):
            metric = f"{own[1]}/{own[2]}"
        else:
            raise ValueError(f"{kind} is not a series of quota usage. Ask Monitoring for {ALLOCATION_USAGE}.")
        if points := series.get("points"):
            key = Series(metric, series["resource"]["labels"]["location"], _family(labels))
            newest = _number(points[0]["value"].get("int64Value", 0))
            # A metric with several limits repeats its usage under each.
            self.usage[key] = max(newest, self.usage.get(key, 0))


def _row(row: Any) -> Row:
    dimensions = row.get("dimensions", {})
    named = dimensions.get("zone") or dimensions.get("region")
    locations = [named] if named else row.get("applicableLocations", ())
    # JSON leaves out a zero, so that `details` arrives empty.
    limit = _limit(row["details"].get("value", 0)) if "details" in row else None
    return Row(frozenset(locations), _family(dimensions), limit)


def _family(labels: dict[str, str]) -> str:
    return next((value.upper() for key, value in labels.items() if key.endswith("_family")), "")


def _limit(value: Any) -> float:
    number = _number(value)
    return math.inf if number < 0 else number


def _number(value: Any) -> float:
    try:
        return int(value)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"a quota reply has {value!r} where a number belongs.") from None
