# Stands in for Google's maxengine-server and jetstream-http.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - uv
