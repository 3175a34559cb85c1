"""Encoded bytes out and raw bytes back, through the official SDKs. Each SDK is imported on first use."""
