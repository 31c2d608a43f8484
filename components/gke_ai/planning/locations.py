"""Checks on zones and regions."""

from collections.abc import Mapping

from gke_ai.catalog.zones import region_of
from gke_ai.planning.findings import Findings

_MOST_ZONES_NAMED = 8


def where_offered(offered: Mapping[str, bool], region: str) -> str:
    """The open zones of the region or, if it has none, the closest by name elsewhere."""
    open_zones = [zone for zone, is_open in offered.items() if is_open]
    if offered and not open_zones:
        return f"{', '.join(offered)}, for projects that Google has let in"
    if here := [zone for zone in open_zones if region_of(zone) == region]:
        return ", ".join(here)
    area = region.partition("-")[0]
    elsewhere = sorted(open_zones, key=lambda zone: not zone.startswith(area))[:_MOST_ZONES_NAMED]
    return f"no zone of {region}, but in {', '.join(elsewhere)}"


def check_offered(
    what: str, zone: str, offered: Mapping[str, bool], allow_unlisted: bool, path: str, findings: Findings
) -> None:
    if zone in offered:
        if not offered[zone]:
            findings.warn(path, f"{what} is in {zone} only for projects that Google has let in.")
    elif allow_unlisted:
        findings.could_not_check(path, f"{what} is not listed in {zone}, so it may not be there.")
    else:
        findings.refuse(
            path,
            f"{what} is not offered in {zone}. It is in {where_offered(offered, region_of(zone))}. "
            "If you know better, set allow_unlisted_zone: true.",
        )


def check_bucket_location(
    bucket: str, location: str | None, region: str, allow_elsewhere: bool, path: str, findings: Findings
) -> None:
    if location is None:
        if not allow_elsewhere:
            findings.could_not_check(
                path, f"The location of {bucket} was not read. Outside {region}, transfer is billed."
            )
    elif location != region and not allow_elsewhere:
        findings.refuse(
            path,
            f"{bucket} is in {location} and the accelerator in {region}, so every read is billed as transfer. "
            f"Use a bucket in {region}, or set allow_bucket_elsewhere: true.",
        )
