"""The journal port. The rules here are SQL that both engines, `sqlite` and `postgres`, run."""
