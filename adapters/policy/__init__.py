"""The approval policy: modes, the operator's rules, and what is never allowed."""
