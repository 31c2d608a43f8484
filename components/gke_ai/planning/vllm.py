"""Sizes vLLM for a TPU host, some GPUs, or a share of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil, floor

from gke_ai.args.serving import GemmaVllmStackArgs
from gke_ai.catalog import images
from gke_ai.catalog.gpus import GPUS
from gke_ai.catalog.models import Model
from gke_ai.catalog.prices import REFERENCE_REGION
from gke_ai.catalog.tpus import TPU_GENERATIONS
from gke_ai.catalog.zones import region_of, zones_offering
from gke_ai.planning.engines import HTTP_PORT, Engine, check_extra_flags
from gke_ai.planning.findings import Findings
from gke_ai.planning.gpu_shares import GpuShares
from gke_ai.planning.node_prices import hardware_price
from gke_ai.planning.nodes import BUCKET_SIDECAR, GIB, boot_disk_gib
from gke_ai.planning.placement import device_request
from gke_ai.planning.pools import Hardware, Pool
from gke_ai.planning.tpu_slices import TpuSlice

_TPU_GENERATIONS = ("v5e", "v6e", "tpu7x")
_WORKING_GIB_PER_GPU, _WORKING_GIB_PER_TPU = 2.5, 1.0
_CONTEXTS = (32768, 16384, 8192, 4096, 2048, 1024)
_ORDINARY_CONTEXT = 4096
_SEQUENCES_BEFORE_A_LONGER_CONTEXT = 4
_MOST_SEQUENCES = 64
_IMAGE_GIB = 35
_VALIDATED_ON_TPU = ("gemma-3-", "gemma-4-26b", "gemma-4-31b")
_REPORTED_BROKEN = {("gemma-4-26b-a4b-it", "v5e"): "vllm-project/tpu-inference issue 2453"}
_OWNED_FLAGS = {
    "model": "model",
    "served-model-name": "model",
    "tensor-parallel-size": "gpus",
    "tp": "gpus",
    "max-model-len": "context_tokens",
    "gpu-memory-utilization": "memory_fraction",
    "api-key": "the secret api_key",
    **dict.fromkeys(("host", "port", "uds", "root-path", "config", "middleware", "dtype"), ""),
    **dict.fromkeys(("pipeline-parallel-size", "data-parallel-size", "pp", "dp"), ""),
}


@dataclass(frozen=True)
class _Allotment:
    """The accelerator memory behind one replica's device request."""

    request: int
    shards: int
    gib_per_shard: float
    working_gib_per_shard: float
    fraction: float
    """How much of each device vLLM may take."""

    @classmethod
    def of(cls, hardware: Hardware, request: int, fraction: float) -> "_Allotment":
        if isinstance(hardware, TpuSlice):
            # A tpu7x chip is two devices.
            cores = 2 if hardware.generation.name == "tpu7x" else 1
            hbm_gib = hardware.generation.hbm_gib / cores
            return cls(request, request * cores, hbm_gib, _WORKING_GIB_PER_TPU, fraction)
        if hardware.sharing == "none":
            return cls(request, request, hardware.device_mib / 1024, _WORKING_GIB_PER_GPU, fraction)
        fraction = floor(1000 * fraction * request / hardware.clients) / 1000
        return cls(request, 1, hardware.device_mib / 1024, _WORKING_GIB_PER_GPU, fraction)

    @property
    def gib(self) -> float:
        return self.shards * self.gib_per_shard * self.fraction

    def needed_gib(self, model: Model, tokens: int) -> float:
        return model.weights_gib + self.shards * self.working_gib_per_shard + model.kv_gib(tokens, self.shards)

    def holds(self, model: Model, tokens: int) -> bool:
        return model.attention_heads % self.shards == 0 and self.needed_gib(model, tokens) <= self.gib


def size_vllm(args: GemmaVllmStackArgs, model: Model, pool: Pool, path: str, findings: Findings) -> Engine | None:
    assert pool.hardware
    hardware, on_tpu = pool.hardware, isinstance(pool.hardware, TpuSlice)
    check_extra_flags(args.extra_flags, _OWNED_FLAGS, path, findings)
    allotment = _allot(args, model, hardware, pool, path, findings)
    if allotment is None:
        return None

    if isinstance(hardware, GpuShares) and hardware.driver == "default" and not args.image:
        findings.refuse(
            f"{pool.path}.driver_version",
            "vLLM's image needs driver R580, which GKE's default may not be. Use latest.",
        )
    if on_tpu and not model.name.startswith(_VALIDATED_ON_TPU):
        findings.warn(f"{path}.model", f"vLLM has not validated {model.name} on TPUs. It has on GPUs.")
    if isinstance(hardware, TpuSlice) and (report := _REPORTED_BROKEN.get((model.name, hardware.generation.name))):
        findings.warn(f"{path}.model", f"{model.name} is reported to fail on {hardware} ({report}). Use v6e or GPUs.")
    if not pool.machine.local_ssds and pool.disk_gb < (needed_gb := _disk_gb(model)):
        findings.refuse(
            f"{pool.path}.disk_size_gb",
            f"{pool.disk_gb} GB cannot hold vLLM's image and {model.weights_gib:.0f} GiB of weights. "
            f"Use {needed_gb} or more.",
        )
        return None

    context = args.context_tokens or _longest_context(model, allotment)
    flags = {
        "served-model-name": model.name,
        "host": "0.0.0.0",
        "port": str(HTTP_PORT),
        "tensor-parallel-size": str(allotment.shards),
        "max-model-len": str(context),
        "max-num-seqs": str(_MOST_SEQUENCES),
        "gpu-memory-utilization": f"{allotment.fraction:g}",
        **_platform_flags(model, hardware, allotment),
        **{flag.replace("_", "-"): value for flag, value in args.extra_flags.items()},
    }
    answer_tokens = min(context // 2, 2048)
    return Engine(
        image=args.image or (images.VLLM_TPU if on_tpu else images.VLLM_GPU),
        flags=flags,
        devices=allotment.request,
        cpu=args.cpu or ("8" if on_tpu else str(allotment.shards)),
        memory=args.memory or f"{ceil(model.weights_gib) + 16 if on_tpu else 4 + 2 * allotment.shards}Gi",
        storage=f"{_cache_gib(model)}Gi",
        sidecars=BUCKET_SIDECAR,
        prompt_tokens=context - answer_tokens,
        answer_tokens=answer_tokens,
        summary=f"vLLM, {context} tokens, tensor parallel {allotment.shards}, {allotment.gib:.0f} GiB",
    )


def _allot(
    args: GemmaVllmStackArgs, model: Model, hardware: Hardware, pool: Pool, path: str, findings: Findings
) -> _Allotment | None:
    """The fewest devices that hold the model, or else a refusal that says what would."""
    request = device_request(hardware, args.gpus, path, findings)
    possible = [_Allotment.of(hardware, devices, args.memory_fraction) for devices in _requests(hardware)]
    allowed = [_Allotment.of(hardware, request, args.memory_fraction)] if args.gpus else possible
    wanted = [args.context_tokens] if args.context_tokens else [_ORDINARY_CONTEXT, _CONTEXTS[-1]]

    problem = _unsuitable(hardware)
    if problem is None:
        if enough := next((each for tokens in wanted for each in allowed if each.holds(model, tokens)), None):
            return enough
        problem = _too_small(model, allowed[-1], wanted[-1], hardware)
        if other := next((each for each in possible if each.holds(model, wanted[-1])), None):
            findings.refuse(f"{path}.gpus", f"{problem} Use {other.request}, or remove this key.")
            return None
    findings.refuse(f"{path}.pool", f"{problem} {_cheapest_hardware(model, wanted[0], args.memory_fraction, pool)}")
    return None


def _platform_flags(model: Model, hardware: Hardware, allotment: _Allotment) -> dict[str, str]:
    flags = {}
    if model.multimodal:
        # Otherwise any caller could make the server fetch any URL.
        flags["limit-mm-per-prompt"] = '{"image":0,"video":0,"audio":0}'
    if isinstance(hardware, TpuSlice):
        flags |= {
            "max-num-batched-tokens": "4096",
            **({"disable-chunked-mm-input": "true"} if model.multimodal else {}),
        }
    elif hardware.sharing != "none":
        # vLLM's own measurement covers the whole GPU, and goes wrong when a neighbour starts or stops.
        flags["kv-cache-memory-bytes"] = str(int((allotment.gib - allotment.needed_gib(model, 0)) * GIB))
    return flags


def _cache_gib(model: Model) -> int:
    """The bucket's mount keeps a copy of the weights on the node's disk, to read them in parallel."""
    return ceil(model.weights_gib) + 2


def _disk_gb(model: Model) -> int:
    """In steps of 10. Images live in the part of the disk that GKE keeps from pods."""
    for_pod = _cache_gib(model) * GIB + BUCKET_SIDECAR.storage
    return next(size for size in count(2 * _IMAGE_GIB, 10) if boot_disk_gib(size) * GIB >= for_pod)


def _requests(hardware: Hardware) -> list[int]:
    if isinstance(hardware, TpuSlice):
        return [hardware.devices]
    possible = range(1, hardware.most_per_container + 1)
    return [devices for devices in possible if hardware.sharing != "none" or devices.bit_count() == 1]


def _longest_context(model: Model, allotment: _Allotment) -> int:
    return next(
        tokens
        for tokens in _CONTEXTS
        if tokens <= model.context
        and allotment.holds(model, tokens * (_SEQUENCES_BEFORE_A_LONGER_CONTEXT if tokens > _ORDINARY_CONTEXT else 1))
    )


def _unsuitable(hardware: Hardware) -> str | None:
    if isinstance(hardware, GpuShares):
        return None if hardware.gpu.bfloat16 else f"Gemma needs bfloat16, which the {hardware.gpu.name} lacks."
    if hardware.generation.name not in _TPU_GENERATIONS:
        return f"vLLM supports TPU {', '.join(_TPU_GENERATIONS)}, not {hardware.generation.name}."
    if hardware.hosts > 1:
        return f"A replica runs on one host, and {hardware} on {hardware.machine.name} has {hardware.hosts}."
    return None


def _too_small(model: Model, allotment: _Allotment, tokens: int, hardware: Hardware) -> str:
    if model.attention_heads % allotment.shards:
        return (
            f"{model.name} has {model.attention_heads} attention heads, which {allotment.shards} devices cannot share."
        )
    return (
        f"{model.name} needs {allotment.needed_gib(model, tokens):.1f} GiB for its weights and {tokens} tokens, "
        f"and a replica on {hardware} can use {allotment.gib:.1f} GiB."
    )


def _cheapest_hardware(model: Model, tokens: int, fraction: float, pool: Pool) -> str:
    for region in (pool.region, REFERENCE_REGION):
        priced = [
            (price.hourly, settings)
            for hardware, settings in _single_hosts()
            if not _unsuitable(hardware)
            and region in map(region_of, zones_offering(hardware.label, hardware.machine.name))
            and _Allotment.of(hardware, hardware.devices, fraction).holds(model, tokens)
            and (price := hardware_price(hardware, "on-demand", region))
        ]
        if priced:
            hourly, settings = min(priced)
            return f"The cheapest that would do is {{{settings}}}, at ${hourly:.2f} an hour on demand in {region}."
    return "No single host would do: use a shorter context_tokens."


def _single_hosts() -> Iterator[tuple[Hardware, str]]:
    for generation in TPU_GENERATIONS.values():
        for host in generation.hosts:
            if topology := host.own_topology:
                yield (
                    TpuSlice(generation, host, topology),
                    f"generation: {generation.name}, topology: {topology}",
                )
    for gpu in GPUS.values():
        defaults = {machine.accelerators: machine for machine in reversed(gpu.machines)}
        for gpus, machine in defaults.items():
            yield GpuShares(gpu, machine), f"gpu: {gpu.name}, gpus_per_node: {gpus}"
