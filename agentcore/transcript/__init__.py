"""The append-only record of runs: transcript, session, audit trail and replay in one format."""
