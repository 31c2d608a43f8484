"""The model presets, and how much accelerator memory each needs.

Shapes are those of each model's config.json, as recorded in AI-Hypercomputer/maxtext (August 2026).
Parameter counts up to Gemma 3 are those of keras-hub 0.32's presets. Gemma 4's counts, and the shape of its
12B, are Hugging Face's safetensors totals and config.json as quoted by several public projects that agree.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

Preset = Literal[
    "gemma-2b", "gemma-2b-it", "gemma-7b", "gemma-7b-it", "gemma-2-2b-it", "gemma-2-9b-it", "gemma-2-27b-it",
    "gemma-3-1b-it", "gemma-3-4b-it", "gemma-3-12b-it", "gemma-3-27b-it",
    "gemma-4-e2b-it", "gemma-4-e4b-it", "gemma-4-12b-it", "gemma-4-26b-a4b-it", "gemma-4-31b-it",
]  # fmt: skip

_BYTES = {"bfloat16": 2, "float16": 2}
_GIB = 2**30


class Layers(NamedTuple):
    """Consecutive attention layers whose caches have the same shape."""

    number: int
    kv_heads: int
    head_dim: int


@dataclass(frozen=True)
class MaxTextSource:
    """Where a model's MaxText checkpoint is, and the machine and requests that converting it takes.

    Conversion builds float32 weights and Adam's state for them, in RAM.
    """

    kaggle_handle: str
    model_name: str
    machine_type: str
    cpu: str
    memory: str
    storage: str


@dataclass(frozen=True, kw_only=True)
class Model:
    """What serving a model depends on, whatever its family."""

    repository: str
    """The Hugging Face id, in its exact case."""
    parameters: int
    """All that is stored: vision and audio towers and idle experts too."""
    attention_heads: int
    context: int
    """In tokens."""
    layers: tuple[Layers, ...]
    gated: bool
    """Whether a download needs the token of an account that accepted the licence."""
    instruction_tuned: bool = True
    multimodal: bool = False
    dtype: Literal["bfloat16", "float16"] = "bfloat16"
    engines: tuple[str, ...] = ("vllm",)
    """The engines that serve it. The first is the default."""
    maxtext: MaxTextSource | None = None
    validated_on_tpus: bool = False
    """Whether vLLM's makers have tested it on TPUs."""
    reported_broken_on: Mapping[str, str] = field(default_factory=dict, hash=False)
    """An open report of its failing on vLLM, by accelerator."""

    @property
    def name(self) -> str:
        """What users and the API call it."""
        return self.repository.rpartition("/")[2].lower()

    @property
    def kv_heads(self) -> int:
        """The key-value heads of most layers. A model's global layers can have fewer."""
        return self.layers[0].kv_heads

    @property
    def weights_gib(self) -> float:
        """The size of its weights."""
        return self.parameters * _BYTES[self.dtype] / _GIB

    def kv_gib(self, tokens: int, shards: int = 1) -> float:
        """Size the cache of one sequence, summed over the `shards` devices that share the model.

        Every device holds at least one whole head, so a model with few heads needs more when it is split
        widely. Sliding-window layers and layers that share a cache count in full, since whether vLLM saves
        that memory depends on its backend.
        """
        width = sum(run.number * max(run.kv_heads, shards) * run.head_dim for run in self.layers)
        return tokens * 2 * width * _BYTES[self.dtype] / _GIB  # a key and a value


_gemma = partial(Model, gated=True, context=8192, engines=("jetstream",), instruction_tuned=False)
_gemma_2 = partial(Model, gated=True, context=8192)
_gemma_3 = partial(Model, gated=True, context=131072, multimodal=True, validated_on_tpus=True)
_gemma_4 = partial(Model, gated=False, context=262144, multimodal=True)


def _with_tuned(base: Model, kaggle_handle: str) -> tuple[Model, Model]:
    assert base.maxtext
    source = replace(base.maxtext, kaggle_handle=kaggle_handle)
    return base, replace(base, repository=f"{base.repository}-it", instruction_tuned=True, maxtext=source)


# Each Kaggle version is one that Google's tutorials or a public project converts with MaxText.
# fmt: off
_RECORDS = (
    *_with_tuned(
        _gemma(repository="google/gemma-2b", parameters=2_506_172_416, attention_heads=8, layers=(Layers(18, 1, 256),),
               maxtext=MaxTextSource("google/gemma/maxtext/2b/1", "gemma-2b", "n2-highmem-16", "8", "64G", "20Gi")),
        "google/gemma/maxtext/2b-it/3",
    ),
    *_with_tuned(
        _gemma(repository="google/gemma-7b", parameters=8_537_680_896, attention_heads=16,
               layers=(Layers(28, 16, 256),),
               maxtext=MaxTextSource("google/gemma/maxtext/7b/2", "gemma-7b", "n2-highmem-32", "16", "200G", "50Gi")),
        "google/gemma/maxtext/7b-it/2",
    ),
    _gemma_2(repository="google/gemma-2-2b-it", parameters=2_614_341_888, attention_heads=8,
             layers=(Layers(26, 4, 256),)),
    _gemma_2(repository="google/gemma-2-9b-it", parameters=9_241_705_984, attention_heads=16,
             layers=(Layers(42, 8, 256),)),
    _gemma_2(repository="google/gemma-2-27b-it", parameters=27_227_128_320, attention_heads=32,
             layers=(Layers(46, 16, 128),)),
    _gemma_3(repository="google/gemma-3-1b-it", parameters=999_885_952, attention_heads=4,
             layers=(Layers(26, 1, 256),), context=32768, multimodal=False),
    _gemma_3(repository="google/gemma-3-4b-it", parameters=4_299_915_632, attention_heads=8,
             layers=(Layers(34, 4, 256),)),
    _gemma_3(repository="google/gemma-3-12b-it", parameters=12_187_079_280, attention_heads=16,
             layers=(Layers(48, 8, 256),)),
    _gemma_3(repository="google/gemma-3-27b-it", parameters=27_432_062_576, attention_heads=32,
             layers=(Layers(62, 16, 128),)),
    _gemma_4(repository="google/gemma-4-E2B-it", parameters=5_123_178_051, attention_heads=8,
             layers=(Layers(28, 1, 256), Layers(7, 1, 512)), context=131072),
    _gemma_4(repository="google/gemma-4-E4B-it", parameters=7_996_156_490, attention_heads=8,
             layers=(Layers(35, 2, 256), Layers(7, 2, 512)), context=131072),
    _gemma_4(repository="google/gemma-4-12B-it", parameters=11_959_730_224, attention_heads=16,
             layers=(Layers(40, 8, 256), Layers(8, 1, 512))),
    _gemma_4(repository="google/gemma-4-26B-A4B-it", parameters=25_805_936_206, attention_heads=16,
             layers=(Layers(25, 8, 256), Layers(5, 2, 512)), validated_on_tpus=True,
             reported_broken_on={"v5e": "vllm-project/tpu-inference issue 2453"}),
    _gemma_4(repository="google/gemma-4-31B-it", parameters=31_273_088_876, attention_heads=32,
             layers=(Layers(50, 16, 256), Layers(10, 4, 512)), validated_on_tpus=True),
)
# fmt: on

MODELS = {model.name: model for model in _RECORDS}


def served_by(engine: str) -> list[str]:
    """List the presets that an engine serves."""
    return [name for name, model in MODELS.items() if engine in model.engines]
