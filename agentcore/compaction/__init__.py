"""Keeping a long turn inside the model's window."""
