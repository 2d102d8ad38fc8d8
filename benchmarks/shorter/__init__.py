"""Shortening in simulated worlds whose truth is known."""
