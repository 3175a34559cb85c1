"""The tools that agentd ships."""
