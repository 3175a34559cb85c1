"""The checks behind `agentd doctor`."""
