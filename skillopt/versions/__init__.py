"""Every version of a skill, and putting one in place."""
