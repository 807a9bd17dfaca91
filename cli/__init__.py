"""The `agent` command: options in, rendering out. Installed as `agent_cli`."""
