"""Connecting to the model's server, and to the hosts that a policy allows commands and `fetch` to reach."""
