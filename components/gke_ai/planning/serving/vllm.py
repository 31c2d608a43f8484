"""Plans vLLM for a TPU host, some GPUs or a share of one, and the download of its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil, floor

from gke_ai.args.blueprint import VllmEntry
from gke_ai.catalog import images
from gke_ai.catalog.gpus import GPUS
from gke_ai.catalog.models import Model
from gke_ai.catalog.prices import REFERENCE_REGION
from gke_ai.catalog.tpus import GKE_TPUS
from gke_ai.catalog.zones import region_of
from gke_ai.planning.cluster.cluster import cluster_of
from gke_ai.planning.draft import Draft
from gke_ai.planning.findings import Findings
from gke_ai.planning.hardware.gpu_shares import GpuShares
from gke_ai.planning.hardware.tpu_slices import TpuSlice
from gke_ai.planning.pools.pool import Hardware, Pool
from gke_ai.planning.scheduling.nodes import BUCKET_SIDECAR, GIB, PodResources, boot_disk_gib
from gke_ai.planning.scheduling.pod_group import PodGroup
from gke_ai.planning.serving.engine import (
    HTTP_PORT,
    EngineConfig,
    ModelRequest,
    Weights,
    check_extra_flags,
    locate_weights,
)

DOWNLOAD_REQUESTS = {"cpu": "250m", "memory": "512Mi"}

_WORKING_GIB_PER_GPU, _WORKING_GIB_PER_TPU = 2.5, 1.0
_CONTEXTS = (32768, 16384, 8192, 4096, 2048, 1024)
_ORDINARY_CONTEXT = 4096
_SEQUENCES_BEFORE_A_LONGER_CONTEXT = 4
_MAX_SEQUENCES = 64
_IMAGE_GIB = 35
_RESERVED_FLAGS = {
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
class _DeviceMemory:
    """The accelerator memory behind one replica's device request."""

    request: int
    shards: int
    gib_per_shard: float
    working_gib_per_shard: float
    fraction: float
    """How much of each device vLLM may take."""

    @classmethod
    def of(cls, hardware: Hardware, request: int, fraction: float) -> "_DeviceMemory":
        if isinstance(hardware, TpuSlice):
            cores = hardware.accelerator.devices_per_chip
            hbm_gib = hardware.accelerator.hbm_gib / cores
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

    def fits(self, model: Model, tokens: int) -> bool:
        return model.attention_heads % self.shards == 0 and self.needed_gib(model, tokens) <= self.gib


def plan_vllm(draft: Draft, request: ModelRequest[VllmEntry]) -> EngineConfig | None:
    """Size a vLLM server. Return None if its pool cannot serve the model."""
    args, model, pool, path, findings = request.args, request.model, request.pool, request.path, draft.findings
    assert pool.hardware
    hardware, on_tpu = pool.hardware, isinstance(pool.hardware, TpuSlice)
    check_extra_flags(args.extra_flags, _RESERVED_FLAGS, path, findings)
    memory = _choose_devices(args, model, hardware, pool, path, findings)
    if memory is None:
        return None

    if isinstance(hardware, GpuShares) and hardware.driver == "default" and not args.image:
        findings.error(
            f"{pool.path}.driver_version",
            "vLLM's image needs driver R580, which GKE's default may not be. Use latest.",
        )
    if on_tpu and not model.validated_on_tpus:
        findings.warn(f"{path}.model", f"vLLM has not validated {model.name} on TPUs. It has on GPUs.")
    if report := model.reported_broken_on.get(hardware.accelerator.name):
        findings.warn(
            f"{path}.model", f"{model.name} is reported to fail on {hardware} ({report}). Use other hardware."
        )
    if not pool.machine.local_ssds and pool.disk_gb < (needed_gb := _disk_gb(model)):
        findings.error(
            f"{pool.path}.disk_size_gb",
            f"{pool.disk_gb} GB cannot hold vLLM's image and {model.weights_gib:.0f} GiB of weights. "
            f"Use {needed_gb} or more.",
        )
        return None

    context = args.context_tokens or _longest_context(model, memory)
    flags = {
        "served-model-name": model.name,
        "host": "0.0.0.0",
        "port": str(HTTP_PORT),
        "tensor-parallel-size": str(memory.shards),
        "max-model-len": str(context),
        "max-num-seqs": str(_MAX_SEQUENCES),
        "gpu-memory-utilization": f"{memory.fraction:g}",
        **_platform_flags(model, hardware, memory),
        **{flag.replace("_", "-"): value for flag, value in args.extra_flags.items()},
    }
    answer_tokens = min(context // 2, 2048)
    return EngineConfig(
        image=args.image or (images.VLLM_TPU if on_tpu else images.VLLM_GPU),
        flags=flags,
        devices=memory.request,
        cpu=args.cpu or ("8" if on_tpu else str(memory.shards)),
        memory=args.memory or f"{ceil(model.weights_gib) + 16 if on_tpu else 4 + 2 * memory.shards}Gi",
        storage=f"{_cache_gib(model)}Gi",
        sidecars=BUCKET_SIDECAR,
        prompt_tokens=context - answer_tokens,
        answer_tokens=answer_tokens,
        summary=f"vLLM, {context} tokens, tensor parallel {memory.shards}, {memory.gib:.0f} GiB",
        weights=_plan_weights(draft, request),
    )


def _plan_weights(draft: Draft, request: ModelRequest[VllmEntry]) -> Weights:
    args = request.args
    bucket, folder = locate_weights(draft, request, args.bucket)
    download = PodGroup(
        name=f"{request.name}-download",
        path=request.path,
        pool=cluster_of(draft).system_pool,
        pod=PodResources.of(DOWNLOAD_REQUESTS["cpu"], DOWNLOAD_REQUESTS["memory"]).beside(BUCKET_SIDECAR),
        is_job=True,
        description="runs once",
    )
    secrets = ("hf_token",) if request.model.gated and not args.hf_token_secret else ()
    return Weights(bucket, f"{folder}/{args.model}/{args.revision}", download, secrets)


def _choose_devices(
    args: VllmEntry, model: Model, hardware: Hardware, pool: Pool, path: str, findings: Findings
) -> _DeviceMemory | None:
    """Choose the fewest devices that the model fits on, or report an error that says what it would fit on."""
    request = hardware.request(args.gpus, path, findings)
    possible = [_DeviceMemory.of(hardware, devices, args.memory_fraction) for devices in _requests(hardware)]
    allowed = [_DeviceMemory.of(hardware, request, args.memory_fraction)] if args.gpus else possible
    wanted = [args.context_tokens] if args.context_tokens else [_ORDINARY_CONTEXT, _CONTEXTS[-1]]

    problem = _unsuitable(hardware, model)
    if problem is None:
        if enough := next((each for tokens in wanted for each in allowed if each.fits(model, tokens)), None):
            return enough
        problem = _too_small(model, allowed[-1], wanted[-1], hardware)
        if other := next((each for each in possible if each.fits(model, wanted[-1])), None):
            findings.error(f"{path}.gpus", f"{problem} Use {other.request}, or remove this key.")
            return None
    findings.error(f"{path}.pool", f"{problem} {_cheapest_hardware(model, wanted[0], args.memory_fraction, pool)}")
    return None


def _platform_flags(model: Model, hardware: Hardware, memory: _DeviceMemory) -> dict[str, str]:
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
        flags["kv-cache-memory-bytes"] = str(int((memory.gib - memory.needed_gib(model, 0)) * GIB))
    return flags


def _cache_gib(model: Model) -> int:
    """Size the copy of the weights that the bucket's mount keeps on the node's disk, to read them in parallel."""
    return ceil(model.weights_gib) + 2


def _disk_gb(model: Model) -> int:
    """Size the boot disk, in steps of 10 GB. Images live in the part of the disk that GKE keeps from pods."""
    for_pod = _cache_gib(model) * GIB + BUCKET_SIDECAR.storage
    return next(size for size in count(2 * _IMAGE_GIB, 10) if boot_disk_gib(size) * GIB >= for_pod)


def _requests(hardware: Hardware) -> list[int]:
    if isinstance(hardware, TpuSlice):
        return [hardware.devices]
    possible = range(1, hardware.max_per_container + 1)
    return [devices for devices in possible if hardware.sharing != "none" or devices.bit_count() == 1]


def _longest_context(model: Model, memory: _DeviceMemory) -> int:
    return next(
        tokens
        for tokens in _CONTEXTS
        if tokens <= model.context
        and memory.fits(model, tokens * (_SEQUENCES_BEFORE_A_LONGER_CONTEXT if tokens > _ORDINARY_CONTEXT else 1))
    )


def _unsuitable(hardware: Hardware, model: Model) -> str | None:
    name = hardware.accelerator.name
    if "vllm" not in hardware.accelerator.engines:
        tpus = ", ".join(tpu.name for tpu in GKE_TPUS.values() if "vllm" in tpu.engines)
        return f"vLLM supports GPUs and TPU {tpus}, not {name}."
    if isinstance(hardware, GpuShares) and model.dtype == "bfloat16" and not hardware.accelerator.bfloat16:
        return f"{model.name} needs bfloat16, which the {name} lacks."
    if hardware.hosts > 1:
        return f"A replica runs on one host, and {hardware} on {hardware.machine.name} has {hardware.hosts}."
    return None


def _too_small(model: Model, memory: _DeviceMemory, tokens: int, hardware: Hardware) -> str:
    if model.attention_heads % memory.shards:
        return f"{model.name} has {model.attention_heads} attention heads, which {memory.shards} devices cannot share."
    return (
        f"{model.name} needs {memory.needed_gib(model, tokens):.1f} GiB for its weights and {tokens} tokens, "
        f"and a replica on {hardware} can use {memory.gib:.1f} GiB."
    )


def _cheapest_hardware(model: Model, tokens: int, fraction: float, pool: Pool) -> str:
    for region in (pool.region, REFERENCE_REGION):
        priced = [
            (price.hourly, settings)
            for hardware, settings in _single_hosts()
            if not _unsuitable(hardware, model)
            and region in map(region_of, hardware.zones)
            and _DeviceMemory.of(hardware, hardware.devices, fraction).fits(model, tokens)
            and (price := hardware.price("on-demand", region))
        ]
        if priced:
            hourly, settings = min(priced)
            return f"The cheapest that would do is {{{settings}}}, at ${hourly:.2f} an hour on demand in {region}."
    return "No single host would do: use a shorter context_tokens."


def _single_hosts() -> Iterator[tuple[Hardware, str]]:
    for generation in GKE_TPUS.values():
        for host in generation.hosts:
            if topology := host.single_host_topology:
                yield (
                    TpuSlice(generation, host, topology),
                    f"generation: {generation.name}, topology: {topology}",
                )
    for gpu in GPUS.values():
        defaults = {machine.accelerators: machine for machine in reversed(gpu.machines)}
        for gpus, machine in defaults.items():
            yield GpuShares(gpu, machine), f"gpu: {gpu.name}, gpus_per_node: {gpus}"
