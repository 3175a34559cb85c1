"""Room on the journal's disk."""

FLOOR = 16 << 20  # with less than this free, new work is refused, so that running turns can finish
