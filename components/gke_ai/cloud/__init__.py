"""The only code that calls Google's APIs."""
