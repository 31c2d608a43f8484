"""Regions, zones, and where each accelerator is offered."""

from fnmatch import fnmatchcase
from functools import cache

from gke_ai.catalog.tables import rows

_REGIONS_BY_AREA = {
    "africa": "south1",
    "asia": "east1 east2 northeast1 northeast2 northeast3 south1 south2 southeast1 southeast2 southeast3",
    "australia": "southeast1 southeast2",
    "europe": "central2 north1 north2 southwest1 west1 west2 west3 west4 west6 west8 west9 west10 west12",
    "me": "central1 central2 west1",
    "northamerica": "northeast1 northeast2 south1",
    "southamerica": "east1 west1",
    "us": "central1 central2 east1 east4 east5 south1 west1 west2 west3 west4",
}
REGIONS = tuple(f"{area}-{name}" for area, names in _REGIONS_BY_AREA.items() for name in names.split())

_UNUSUAL_ZONE_LETTERS = {
    "europe-west1": "bcd",
    "us-east1": "bcd",
    "us-central1": "abcf",
    "us-central2": "abcd",
}
REGIONS_WITHOUT_E2 = ("us-central2",)


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


def zones_of(region: str) -> list[str]:
    return [f"{region}-{letter}" for letter in _UNUSUAL_ZONE_LETTERS.get(region, "abc")]


@cache
def zones_offering(hardware: str, machine_type: str = "*") -> dict[str, bool]:
    """List the zones that offer some hardware, and whether each is open to every project."""
    return {
        zone.rstrip("!"): not zone.endswith("!")
        for name, patterns, *zones in rows("zones.txt")
        if name == hardware and any(fnmatchcase(machine_type, pattern) for pattern in patterns.split("|"))
        for zone in zones
    }
