"""Vendors' agent CLIs as models."""
