"""Implementations of the ports, one family per package. Only the container imports them."""
