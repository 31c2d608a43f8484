# Stands in for vllm/vllm-openai. PyTorch comes from conda-forge, which has a build without CUDA.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy=2.4
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28.0=cpu*
  - uv
