"""The components. They turn a plan into resources, and are the only importers of the providers' SDKs."""
