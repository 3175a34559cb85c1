"""The dispatcher port and its workers, on Temporal."""
