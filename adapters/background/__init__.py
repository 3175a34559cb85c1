"""Commands that go on while the agent does."""
