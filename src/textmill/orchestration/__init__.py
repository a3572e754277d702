"""Running flows with Prefect: the local server, and `textmill schedule`."""
