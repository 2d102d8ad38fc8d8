"""One reader for each kind of file. Only the process that `parsers.py` starts imports these."""
