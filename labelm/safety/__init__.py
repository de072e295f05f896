"""Stopping without harm: signals, locks, the safe state, and the guardian that outlives a dead run.

Import each from its own module. `labelm --help` and the guardian both come through here, and must be quick.
"""
