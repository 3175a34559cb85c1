"""A model that decides in a person's place."""
