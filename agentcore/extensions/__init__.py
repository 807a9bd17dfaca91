"""Everything that the loop does not know about."""
