"""What to tell a user whose store does not work."""

from pathlib import Path

from skillopt.core.errors import InfrastructureError, SkillOptError


def unusable(root: Path, error: Exception) -> SkillOptError:
    return InfrastructureError(
        f"The store at {root} cannot be used: {error}. Check that its disk has free space and can be "
        "written, then repeat the command: finished work is kept."
    )
