"""Reading the files that an agent made. They are untrusted, and may be of any size."""
