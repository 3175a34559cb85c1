"""What agentd is compared with. These run in other environments, so they import nothing of ours."""
