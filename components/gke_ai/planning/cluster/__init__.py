"""Plans clusters and their add-ons."""
