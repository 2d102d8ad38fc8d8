"""Learns the secrets of all the project's sessions, so that each is removed wherever else it stands."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from skillopt.agents.saved_sessions import SavedSessions
from skillopt.core.happenings import (
    AgentCall,
    CallOutput,
    Departure,
    FileSighting,
    Happening,
    SkillOffer,
    SkillUse,
    UserPrompt,
)
from skillopt.core.scrubbing import Scrubber
from skillopt.core.secret_patterns import is_secret_file
from skillopt.workflows.inputs import Inputs

_MOST_CALLS_AT_ONCE = 100


def scrubber_for(inputs: Inputs, sessions: SavedSessions) -> Scrubber:
    given = {name: value for name, value in inputs.config.runner.env.items() if value}
    scrub = Scrubber(os.environ | given, sessions.project, Path.home())
    scrub.learn(inputs.artifact.text)
    return scrub


def learning_secrets(happenings: Iterable[Happening], scrub: Scrubber) -> Iterator[Happening]:
    """Passes them on as they are."""
    on_secret_files: deque[str] = deque(maxlen=_MOST_CALLS_AT_ONCE)
    for happening in happenings:
        if not isinstance(happening, SkillOffer | SkillUse | Departure):
            scrub.learn(happening.text)
        match happening:
            case FileSighting(path, text) if is_secret_file(path):
                scrub.learn_settings(text)
            case AgentCall(call_id, text, paths) if any(map(is_secret_file, paths)):
                on_secret_files.append(call_id)
                scrub.learn_settings(text)
            case CallOutput(call_id, text) if call_id in on_secret_files:
                scrub.learn_settings(text)
        yield happening


def every_prompt(sessions: SavedSessions, scrub: Scrubber) -> Iterator[tuple[Path, UserPrompt]]:
    """Redacted, with the file that it is in."""
    for file in sessions.files:
        for _ in learning_secrets(sessions.read(file, counted=True), scrub):
            pass
    for file in sessions.files:
        for each in sessions.read(file):
            if isinstance(each, UserPrompt):
                yield file, replace(each, text=scrub(each.text))
