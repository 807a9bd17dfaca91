"""Agents that a run starts. Each shares its deadline, budgets and transcript, and ends with it."""
