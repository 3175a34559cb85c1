"""Reading a final answer as JSON that fits a schema."""
