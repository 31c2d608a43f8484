# Lies over MaxText's gemma-7b.yml: Gemma's architecture, small enough for a CPU, with Llama's vocabulary.
decoder_block: gemma
logits_via_embedding: true
mlp_activations: [gelu, linear]
base_num_decoder_layers: 2
base_emb_dim: 64
base_mlp_dim: 64
base_num_query_heads: 8
base_num_kv_heads: 8
head_dim: 8
vocab_size: 32000
