"""What agents remember between sessions."""
