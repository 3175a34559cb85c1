"""Compaction: a summary takes the place of the oldest exchanges in what the model sees."""
