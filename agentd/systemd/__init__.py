"""Running under systemd: its protocols, and the units. Standard library only, on import."""
