"""Goes on the PYTHONPATH of JetStream's server, where Python imports sitecustomize.py at start-up."""
