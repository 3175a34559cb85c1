"""Agent folders: finding, reading and trusting them."""
