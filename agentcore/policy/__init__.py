"""Policies: their format, and the pure engine that decides on a call's effects."""
