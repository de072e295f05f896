"""Run a photonic extreme learning machine on an optics bench."""
