"""Replays the gate on recorded runs of real skills."""
