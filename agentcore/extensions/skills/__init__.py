"""Skills: instructions that cost a line of the prompt until they are needed."""

from .extension import Skills
from .shelf import Shelf, Skill

__all__ = ["Shelf", "Skill", "Skills"]
