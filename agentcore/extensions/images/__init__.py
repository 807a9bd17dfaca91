"""Showing the model an image file."""

from .extension import Images

__all__ = ["Images"]
