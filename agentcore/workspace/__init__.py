"""The host's side of the workspace: guarded file access, and what a run changed."""
