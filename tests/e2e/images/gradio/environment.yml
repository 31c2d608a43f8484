# Stands in for Google's gradio-app.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - uv
