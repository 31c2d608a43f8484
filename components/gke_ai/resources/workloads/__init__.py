"""Users' own containers on accelerators."""
