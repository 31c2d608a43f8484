"""Plans model servers and chat pages."""
