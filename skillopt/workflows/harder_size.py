"""How much `draft-tasks --harder` tries by default. Other commands import this to quote its price."""

import math

DEFAULT_COUNT = 12  # graded tasks
MOST_COUNT = 200  # that --count takes
TASKS_PER_CALL = 6  # with their files, more would risk a reply that is cut off


def trigger_cases_for(count: int) -> int:
    """An even number: half should load the skill, and half should not."""
    return 2 * max(1, count // 6)


def usual_trials(drafts: int) -> int:
    """One run of each, and a second of the half or so that fail."""
    return drafts + (drafts + 1) // 2


def usual_questions(count: int, *, has_triggers: bool, to_map: int = 1) -> int:
    """The first `to_map` map the sections. Then each batch of drafts is written, and reviewed."""
    batches = math.ceil(count / TASKS_PER_CALL) + has_triggers * math.ceil(trigger_cases_for(count) / TASKS_PER_CALL)
    return to_map + 2 * batches


USUAL_TRIALS = usual_trials(DEFAULT_COUNT + trigger_cases_for(DEFAULT_COUNT))
USUAL_QUESTIONS = usual_questions(DEFAULT_COUNT, has_triggers=True)
