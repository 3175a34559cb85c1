"""A repository's own settings, and whether the operator trusts them."""
