"""The state machine that runs a turn. It reaches the world only through `ports`."""
