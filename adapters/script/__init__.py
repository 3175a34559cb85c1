"""The `script` provider: a model that plays a file, in this process."""
