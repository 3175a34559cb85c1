"""Running an exported session again, with its recorded replies and today's tools and policy."""
