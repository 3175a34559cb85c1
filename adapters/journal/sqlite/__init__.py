"""The journal on SQLite: one file, and the locks and files beside it."""
