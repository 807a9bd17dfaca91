"""`agent batch`."""

EXAMPLES = ""


def batch() -> None:
    """Many runs, in parallel, resumable."""
