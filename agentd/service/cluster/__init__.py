"""The service as one of many on a journal: what differs for a front door and for a worker."""
