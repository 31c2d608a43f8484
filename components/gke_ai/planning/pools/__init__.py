"""Plans node pools."""
