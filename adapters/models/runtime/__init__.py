"""The models that agent folders name in their runtime.json."""
