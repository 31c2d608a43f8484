"""What is known of a project's quota, and why the rest is not."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from gke_ai.catalog.quotas import COMPUTE, Metric, regional_twin
from gke_ai.catalog.zones import region_of
from gke_ai.planning.quota.replies import (
    ALLOCATION_USAGE,
    GLOBAL,
    Listing,
    Reading,
    Replies,
    Series,
    Source,
    family_usage,
)


@dataclass(frozen=True, order=True)
class Unreadable:
    """Why figures are missing, and what brings them. The reason is a clause, and the fix a sentence."""

    reason: str
    fix: str
    api_disabled: bool = False
    """Whether enabling an API, as `pulumi up` does, brings the figures."""


@dataclass(frozen=True)
class Quotas:
    """A project's quota figures. `Quotas()` means that nothing was read, and `older | newer` merges two."""

    compute: Mapping[str, Mapping[str, Reading]] = field(default_factory=dict)
    """Compute Engine's own figures, by region or "global", then metric."""
    listings: Mapping[str, Listing] = field(default_factory=dict)
    """Limits from Cloud Quotas, by quota id in lower case."""
    usage: Mapping[Series, float] = field(default_factory=dict)
    """From Monitoring."""
    monitored: frozenset[str] = frozenset()
    """The Monitoring metric types that were listed in full, so that having no series means having no use."""
    unreadable: Mapping[Source, Unreadable] = field(default_factory=dict)
    project: str = ""

    @classmethod
    def from_replies(cls, replies: Iterable[object]) -> "Quotas":
        """Read Google's decoded JSON, as the APIs or gcloud give it. Raise ValueError for anything else."""
        read = Replies()
        for reply in replies:
            read.add(reply)
        silent = {
            Source("compute", location): Unreadable(
                f"Compute Engine's reply for {_place(location)} holds no quotas", "Try again later."
            )
            for location in read.without_quotas
        }
        return cls(read.compute, read.listings, read.usage, unreadable=silent, project=read.project)

    def __or__(self, newer: "Quotas") -> "Quotas":
        return Quotas(
            {**self.compute, **newer.compute},
            {**self.listings, **newer.listings},
            {**self.usage, **newer.usage},
            self.monitored | newer.monitored,
            {**self.unreadable, **newer.unreadable},
            newer.project or self.project,
        )

    def without(self, source: Source, why: Unreadable) -> "Quotas":
        """Record why a source could not be read."""
        return replace(self, unreadable={**self.unreadable, source: why})

    @property
    def nothing_read(self) -> bool:
        """Whether no attempt was made to read any."""
        return not (self.compute or self.listings or self.usage or self.unreadable)

    def reading(self, metric: Metric, location: str) -> Reading:
        """Return one quota's limit and usage."""
        own = self.compute.get(location, {}).get(metric.name) if not metric.family else None
        if own:
            return own
        listing = self.listings.get(metric.quota_id.lower())
        limit = listing.limit(location, metric.family) if listing else None
        if listing is None or limit is None:
            # Only some projects have a cap across regions.
            uncapped = location == GLOBAL and GLOBAL in self.compute
            return Reading(math.inf if uncapped else None, None)
        zone_without_limit = limit == math.inf and metric.scope == "zone"
        if zone_without_limit and not self.lists(regional_twin(metric), region_of(location)):
            return Reading(None, None)  # A zone's -1 defers to the region's quota, and grants nothing.
        series = Series(listing.metric, location, metric.family)
        # A series that names no family could be any family's.
        unused = _usage_kind(metric) in self.monitored and series._replace(family="") not in self.usage
        return Reading(limit, self.usage.get(series, 0 if unused else None))

    def lists(self, metric: Metric, location: str) -> bool:
        """Say whether Cloud Quotas has a row for just this quota, and not only a default for any family."""
        listing = self.listings.get(metric.quota_id.lower())
        rows = listing.rows if listing else ()
        return any(row.family == metric.family and location in row.locations for row in rows)

    def why_unknown(self, metric: Metric, location: str) -> Unreadable:
        """Say why a metric's limit or usage is unknown."""
        own, limits = Source("compute", location), Source("limits", metric.service)
        project = self.project or "PROJECT"
        if metric.has_usage and location not in self.compute:
            what = "project-info describe" if location == GLOBAL else f"regions describe {location}"
            return self.unreadable.get(own) or _not_given(
                f"Compute Engine's quota for {_place(location)}", f"compute {what} --project={project}"
            )
        if self.reading(metric, location).limit is not None:
            return self.unreadable.get(Source("usage", _usage_kind(metric))) or Unreadable(
                "the limit is high enough, but how much of it is in use was not read",
                "`pulumi preview` reads that from Cloud Monitoring.",
            )
        if limits in self.unreadable:
            return self.unreadable[limits]
        if metric.has_usage or any(entry.service == metric.service for entry in self.listings.values()):
            return Unreadable("Google's replies give no limit", f"Look it up: {self.link()}")
        return _not_given(
            f"the Cloud Quotas listing of {metric.service}",
            f"beta quotas info list --service={metric.service} --project={project} --billing-project={project}",
        )

    def link(self, metric: Metric | None = None) -> str:
        """Return the console page on which to ask for more."""
        query = {}
        if metric:
            query["service"] = metric.service
            if listing := self.listings.get(metric.quota_id.lower()):
                query["metric"] = listing.metric
            elif metric.service == COMPUTE:
                query["metric"] = f"{COMPUTE}/{metric.name.lower()}"
        if self.project:
            query["project"] = self.project
        return f"https://console.cloud.google.com/iam-admin/quotas?{urlencode(query)}".rstrip("?")


def _usage_kind(metric: Metric) -> str:
    return family_usage(metric.name) if metric.family else ALLOCATION_USAGE


def _place(location: str) -> str:
    return "the whole project" if location == GLOBAL else location


def _not_given(what: str, command: str) -> Unreadable:
    return Unreadable(f"{what} was not read", f"Pass the output of `gcloud {command} --format=json` with --quota.")
