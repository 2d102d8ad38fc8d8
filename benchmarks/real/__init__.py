"""Measures the search and the verdict with a real model as the agent."""
