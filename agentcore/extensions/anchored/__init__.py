"""Anchored edits: the model edits by line number, against a tag that proves which lines it saw."""

from .extension import AnchoredEdits
from .snapshots import SnapshotStore

__all__ = ["AnchoredEdits", "SnapshotStore"]
