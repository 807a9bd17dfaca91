"""The way out to listed hosts, for commands and for the `fetch` tool alike."""
