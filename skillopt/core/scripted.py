"""Whether a script stands in for the model."""

import os


def is_scripted() -> bool:
    """Replies come from the demo's script. They are labelled so, and never reused as a real model's."""
    return os.environ.get("SKILLOPT_SCRIPTED") == "1"
