"""`tiny_gemma.py TOKENIZER SENTENCE ARCHIVE` makes an archive like Kaggle's, and prints its count of parameters.

The weights make the model answer a question with the sentence. So a test can tell that they came through the
conversion and the server intact, which random weights would not show. This runs on the image's Python.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import sentencepiece
import yaml
from orbax.checkpoint import PyTreeCheckpointer

SHAPE = yaml.safe_load(Path(__file__).with_name("shape.yml").read_text())


def weights(tokens):
    width, hidden, heads, head = (
        SHAPE[key] for key in ("base_emb_dim", "base_mlp_dim", "base_num_query_heads", "head_dim")
    )
    random = np.random.default_rng(0)

    def noise(*shape):
        return random.normal(scale=0.001, size=shape).astype(np.float32)

    # The nth token of the sentence points along axis n, and any other token along axis 0.
    axes = np.zeros(SHAPE["vocab_size"], dtype=int)
    axes[tokens] = np.arange(1, len(tokens) + 1)
    found = {
        "embedder": {"input_embedding": np.eye(width, dtype=np.float32)[axes]},
        "final_norm": {"scale": noise(width)},
    }
    for layer in range(SHAPE["base_num_decoder_layers"]):
        found |= {
            f"layer_{layer}/pre_attention_norm": {"scale": noise(width)},
            f"layer_{layer}/attn/qkv_einsum": {"w": noise(3, heads, width, head)},
            f"layer_{layer}/attn/attn_vec_einsum": {"w": noise(heads, head, width)},
            f"layer_{layer}/pre_ffw_norm": {"scale": noise(width)},
            f"layer_{layer}/mlp/gating_einsum": {"w": noise(2, width, hidden)},
            f"layer_{layer}/mlp/linear": {"w": noise(hidden, width)},
        }
    # The first layer turns each axis into the next.
    found["layer_0/mlp/gating_einsum"]["w"] += np.eye(width, hidden)
    found["layer_0/mlp/linear"]["w"] += np.eye(hidden, width, k=1)
    return {f"transformer/{name}": arrays for name, arrays in found.items()}


def main(tokenizer, sentence, archive):
    pieces = sentencepiece.SentencePieceProcessor(tokenizer)
    tokens = [*pieces.encode(sentence), pieces.eos_id()]
    assert len(set(tokens)) == len(tokens), "No token may come twice."
    checkpoint = weights(tokens)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:gz") as tar:
        PyTreeCheckpointer().save(f"{folder}/checkpoint", checkpoint)
        tar.add(f"{folder}/checkpoint", "7b-it")
    print(sum(array.size for arrays in checkpoint.values() for array in arrays.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
