"""Tool calls written in the reply's text, for models that have no native ones."""

from .provider import TextProtocol

__all__ = ["TextProtocol"]
