"""agentd against its peers, in one run and on one scripted server. See docs/performance.md."""
