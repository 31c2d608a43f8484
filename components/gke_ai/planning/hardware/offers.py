"""Where an accelerator is offered, and for how much."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from gke_ai.catalog.gpus import GPU_ALIASES, GPUS
from gke_ai.catalog.modes import Mode
from gke_ai.catalog.prices import Price, accelerator_price
from gke_ai.catalog.tpus import GKE_TPUS, TPU_ALIASES
from gke_ai.catalog.zones import region_of, zones_offering
from gke_ai.planning.hardware.gpu_shares import smallest_shares
from gke_ai.planning.hardware.tpu_slices import smallest_slice
from gke_ai.planning.hardware.tpu_vm_types import VM_SERIES
from gke_ai.planning.pools.pool import Hardware
from gke_ai.spelling import choose

LISTED_MODES: tuple[Mode, ...] = ("spot", "on-demand")
_SMALLEST_VMS = {f"{series.prefix}-8": generation for generation, series in VM_SERIES.items()}


@dataclass(frozen=True)
class Offer:
    """An accelerator in one zone."""

    zone: str
    is_open: bool
    prices: dict[Mode, Price | None]
    """For one chip or GPU. A mode that the hardware lacks is left out."""


def offers(spelling: str) -> tuple[str, list[Offer]]:
    """Return what the prices are for, and the zones, cheapest first. Raise ValueError for an unknown name."""
    only_as_vms = {generation: name for name, generation in _SMALLEST_VMS.items() if generation not in GKE_TPUS}
    aliases = TPU_ALIASES | GPU_ALIASES | only_as_vms
    name = choose(spelling, [*GKE_TPUS, *GPUS, *_SMALLEST_VMS], aliases)
    if generation := _SMALLEST_VMS.get(name):
        zones = zones_offering(f"vm-{generation}")
        return "chip of a TPU VM", _sorted(
            zones, LISTED_MODES, lambda mode, region: accelerator_price(generation, 1, mode, region)
        )

    hardware: Hardware = smallest_shares(GPUS[name]) if name in GPUS else smallest_slice(GKE_TPUS[name])
    machine = hardware.machine
    if not (zones := hardware.zones):
        raise ValueError("has been retired. Try l4.")

    def price_of_one(mode: Mode, region: str) -> Price | None:
        price = hardware.price(mode, region)
        return price and price.times(1 / machine.accelerators)

    unit = f"GPU, with its part of {machine.name}" if name in GPUS else "chip of a node pool"
    return unit, _sorted(zones, [mode for mode in LISTED_MODES if mode in machine.modes], price_of_one)


def _sorted(
    zones: Mapping[str, bool], modes: Sequence[Mode], price: Callable[[Mode, str], Price | None]
) -> list[Offer]:
    found = [
        Offer(zone, is_open, {mode: price(mode, region_of(zone)) for mode in modes}) for zone, is_open in zones.items()
    ]
    return sorted(found, key=lambda offer: [each.hourly if each else inf for each in offer.prices.values()])
