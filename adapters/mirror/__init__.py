"""A standing session's session.jsonl."""
