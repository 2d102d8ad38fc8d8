"""What a selection leaves on disk: the hard tasks in the suite, and all else in the store, where no run reads it."""

import json
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.atomic import replacing
from skillopt.workflows.drafting.harder.aims import gaps_in
from skillopt.workflows.drafting.harder.plan import SelectionPlan
from skillopt.workflows.drafting.harder.selection import Selection
from skillopt.workflows.drafting.saving import cases_text, new_path, write_cases


@dataclass(frozen=True)
class SelectionFiles:
    kept: Path | None  # in the suite
    spare: Path | None  # the fair tasks that the skill passes, at least sometimes
    spare_target: Path  # where a copy of those would join the suite
    account: Path  # every gap and every draft


def write_selection(selection: Selection, plan: SelectionPlan) -> SelectionFiles:
    inputs, folder = plan.request.inputs, plan.request.store / f"{selection.key}-{plan.count}"
    folder.mkdir(exist_ok=True)
    account, spare, kept = folder / "drafts.json", None, None
    _write(account, _account(selection))
    if passing := [draft.reviewable_case for draft in selection.with_fate("passes", "fails_once")]:
        _write(spare := folder / "passing.json", cases_text(passing, inputs))
    # Last, because with it the suite is another, and repeating the command starts a new selection.
    if failing := [draft.reviewable_case for draft in selection.with_fate("fails")]:
        write_cases(kept := new_path(inputs), failing, inputs)
    return SelectionFiles(kept, spare, new_path(inputs), account)


def _account(selection: Selection) -> str:
    drafts = [
        {
            "name": draft.task.name,
            "fate": draft.outcome.fate,
            "reason": draft.outcome.reason,
            "prompt": draft.task.prompt,
            **draft.reviewable_case,
        }
        for draft in selection.drafts
        if draft.outcome
    ]
    gaps = [section.name for section in gaps_in(selection.coverage)]
    tested = {each.section.name: each.tasks for each in selection.coverage if each.tasks}
    return json.dumps({"gaps": gaps, "tested_sections": tested, "drafts": drafts}, indent=2, ensure_ascii=False)


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(f"{text}\n".encode())
