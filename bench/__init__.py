"""Benchmarks and endurance runs. Each is run as `python -m bench.NAME`."""
