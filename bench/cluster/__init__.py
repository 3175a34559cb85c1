"""What a step and a failover cost on PostgreSQL and Temporal."""
