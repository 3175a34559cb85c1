"""The causal tree of a turn, read from the journal."""
