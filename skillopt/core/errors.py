"""The errors that reach a user. Each message names the cause and the fix."""


class SkillOptError(Exception):
    exit_code = 3


class InputError(SkillOptError):
    """The user's files, options or setup cannot work. Raised before money is spent."""

    exit_code = 2


class InfrastructureError(SkillOptError):
    """The run cannot go on: credentials, model, cluster or disk. Finished work is in the store."""

    exit_code = 3
