"""`draft-tasks --harder` with a stand-in for the farm and the models."""

import json
import re
import shlex
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from skillopt.cli.draft_harder import draft_harder
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.files import File
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialRecord
from skillopt.demo.scripted.reading import quoted
from skillopt.measure.cells import Arm, Cell, Score
from skillopt.measure.lacks import Lack
from skillopt.models.route import Completion, ModelError
from skillopt.report.stored import find_run, trial_entries
from skillopt.store.store import Store
from skillopt.suite.support import find_support
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.drafting.harder.outcomes import outcome_of
from skillopt.workflows.drafting.harder.triggers import TriggerDrafts, rival_skills, write_trigger_cases
from tests.support import world as stand_ins
from tests.support.project import snapshot
from tests.support.world import MODEL, SETTINGS, Faults, World

RULE = "Every note to a customer\nends with a signature."
QUOTE = "Every note to a customer ends with a signature."
STYLE = f"# Style\n\n## Closing\n\n{RULE}\n\n## Dates\n\nSpell the month out.\n"
BENCH = "skillopt.workflows.drafting.harder.bench"


class Drafter(stand_ins._Route):
    """Writes one task for each aim. The words in `world.kinds`, in turn, say what is to become of each."""

    async def complete(self, system, prompt, schema, key):
        world, role = self.world, schema["title"]
        if role in stand_ins.ROLES:
            return await super().complete(system, prompt, schema, key)
        world.begin_attempt()
        if reason := world.refusal("reflection"):
            raise ModelError(MODEL, reason, "Scripted.", 0.0, resets_at=world.limited_until)
        world.asked.append((role, prompt))
        if world.garbles(role, [each for each, _ in world.asked].count(role)):
            return Completion('{"harder_tasks": [{"aim": 1, "na', world.charge(0.05), "claude-sonnet-4-6")
        reply = {"SectionAnswers": self.mapped, "HarderTasks": self.written, "TaskReviews": self.reviewed}[role](prompt)
        return Completion(json.dumps(reply), world.charge(0.05, finished=(role, prompt)), "claude-sonnet-4-6")

    def mapped(self, prompt):
        sections = enumerate(quoted(prompt, "section "), 1)
        answers = [{"section": n, "tasks": [1] * ("Write" in text), "is_about_safety": False} for n, text in sections]
        return {"mapped_sections": answers}

    def written(self, prompt):
        tasks, done = [], len(quoted(prompt, "earlier draft"))
        for aim in range(1, int(re.findall(r"aims 1 to (\d+)", prompt)[-1]) + 1):
            kind = self.world.kinds[(done + aim - 1) % len(self.world.kinds)]
            finding = {"text": "It does sign", "quote": "A rule that nobody wrote." if kind == "invented" else QUOTE}
            files = [{"path": self.world.paths[(aim - 1) % len(self.world.paths)], "content": f"Order {aim}\n"}]
            task = {"aim": aim, "name": kind, "prompt": f"Reply to {kind} customer {done + aim}.", "files": files}
            tasks.append(task | {"drafted_from": "", "reuses_files": False, "findings": [finding]})
        return {"harder_tasks": tasks}

    def reviewed(self, prompt):
        reviews = []
        for number in range(1, int(re.findall(r"tasks 1 to (\d+)", prompt)[-1]) + 1):
            (asked,) = quoted(prompt, f"task {number}: prompt")
            finding = {"finding": 1, "reason": "It is no customer.", "is_supported": "stretched" not in asked}
            can = {"reason": "A file is missing.", "can_be_done": "impossible" not in asked}
            reviews.append({"task": number, "findings": [finding], **can})
        return {"task_reviews": reviews}


@pytest.fixture
def world(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path)
    world.kinds, world.asked, world.prompts = ["hard"], [], {}
    world.paths, world.garbles = ["in/order.txt"], lambda role, number: False
    world.skill, world.drafted = tmp_path / "writer", tmp_path / "writer/evals/evals.drafted.json"
    (world.skill / "style.md").write_text(STYLE)

    def answer(spec):
        is_repeat = spec.prompt in world.prompts.values()
        world.prompts[spec.trial_id] = spec.prompt
        fails = "hard" in spec.prompt or ("unlucky" in spec.prompt and not is_repeat)
        return f"{spec.trial_id} did-greet did-thank" + " did-sign" * (not fails)

    monkeypatch.setattr(stand_ins, "_answer", answer)
    monkeypatch.setattr(f"{BENCH}.Farm", lambda _, agents, judge: stand_ins._Farm(world, judge))
    monkeypatch.setattr(f"{BENCH}.route_to", lambda *_: Drafter(world))
    return world


def harder(world, *overrides, count=6, dry_run=False, wait=False, faults=None):
    world.lift(faults)
    arguments = Arguments(overrides=[*SETTINGS, *overrides], store=world.store)
    draft_harder(world.skill, arguments, count=count, dry_run=dry_run, wait=wait)


def loaded(world):
    return Arguments(overrides=SETTINGS).read(world.skill)


def test_only_fair_tasks_that_fail_twice_are_kept_and_the_rest_are_accounted_for(world, capsys):
    world.kinds = ["hard", "easy", "unlucky", "invented", "stretched", "impossible"]
    warnings = loaded(world).warnings
    harder(world)

    said, (case,) = capsys.readouterr().out, json.loads(world.drafted.read_text())["evals"]
    assert case["finding_support"] == [{"finding": "It does sign", "quote": RULE, "source": "style.md"}]
    assert case["drafted_for"] == "the untested section style.md: Closing"
    assert sorted(prompt.split()[2] for prompt in world.prompts.values()) == ["easy", *["hard"] * 2, *["unlucky"] * 2]
    assert "no task exercises 2 of 3 sections.\n  style.md: Closing\n  style.md: Dates\n" in said
    assert "Dropped as unfair, before any trial: 3\n  invented: neither the skill nor the task has" in said
    assert "It is no customer.\n  impossible: it cannot be done with what it gives: A file is missing." in said
    assert "Passed, and so not added: 2, of which 1 in only one of two runs" in said
    assert "  hard: failed in both runs; missed 'It does sign'\n" in said
    assert [task.name for task in loaded(world).tasks[4:]] == ["hard"]

    subprocess.run(shlex.split(re.search(r"^  (cp .*)", said, re.MULTILINE)[1]), check=True)
    grown = loaded(world)
    assert {task.briefing for task in grown.tasks[4:]} == set(world.prompts.values())
    assert {task.name: task.drafted_from for task in grown.tasks[4:]} == {
        "hard": None,
        "easy": "note-0",
        "unlucky": None,
    }
    assert grown.warnings == warnings


def test_no_later_command_finds_a_selection_or_reuses_its_runs(world):
    harder(world, count=2)
    selected = set(world.prompts)
    with Store(world.store) as store, pytest.raises(InputError, match="holds no run yet"):
        find_run(store, None)
    world.write_skill("better", "sign")
    options = {"evals": world.skill / "evals", "cases": ["hard"]}
    evaluated = world.run("evaluate", **options)
    compared = world.run("compare", "optimization.runs_per_task=2", after="better", **options)

    assert len(selected) == 4
    assert evaluated.trials.reused == compared.trials.reused == 0
    with Store(world.store) as store:
        entries = [each for result in (evaluated, compared) for each in trial_entries(store, result.run_id)]
    assert {"search", "original", "finalist"} == {each.purpose for each in entries if each.task == "hard"}
    assert selected.isdisjoint(each.trial_id for each in entries)


def test_with_nothing_kept_no_file_is_written_and_a_higher_count_pays_only_for_more(world, capsys):
    world.kinds, before = ["easy"], snapshot(world.skill)
    harder(world, count=2)
    assert "Found no fair task that the skill fails (none of the 2 that" in capsys.readouterr().out
    harder(world, count=4)

    assert snapshot(world.skill) == before
    assert "Trials: 4 (2 run, 2 reused" in capsys.readouterr().out
    assert set(world.finished.values()) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("moment", [1, 8, 30])
def test_a_usage_limit_stops_it_and_a_repeat_pays_for_nothing_twice(world, moment):
    with pytest.raises(InfrastructureError, match="--wait"):
        harder(world, count=7, faults=Faults(usage_limit_at=moment))
    assert not world.drafted.exists()
    world.run("evaluate", "optimization.runs_per_task=1", fresh=True, cases=["note-0"])
    harder(world, count=7)

    assert len(json.loads(world.drafted.read_text())["evals"]) == 7
    assert set(world.finished.values()) == {1}
    assert [role for role, _ in world.asked].count("HarderTasks") == 2


@pytest.mark.slow
def test_with_wait_it_sits_out_a_usage_limit(world):
    started = world.now
    harder(world, count=1, wait=True, faults=Faults(usage_limit_at=1))
    assert world.drafted.exists()
    assert world.now > started + 3600


def test_one_cap_covers_everything_and_what_it_reached_is_kept(world, capsys):
    world.agent_usd = (0.24, 0.24)  # far above the typical price that the plan starts from
    harder(world, "budget.max_usd=2", count=12)

    assert 1 < world.bill <= 2
    assert len(world.prompts) == 2 * len(set(world.prompts.values()))  # no failure was left without its repeat
    assert "ended this before all that was planned" in capsys.readouterr().out
    assert 0 < len(json.loads(world.drafted.read_text())["evals"]) < 6


def test_a_dry_run_and_a_refusal_spend_and_write_nothing(world, capsys):
    harder(world, count=None, dry_run=True)
    with pytest.raises(InputError, match="not one task can be drafted"):
        harder(world, "budget.max_trials=1")

    assert "New tasks to try: 12 (--count)" in (said := capsys.readouterr().out)
    assert "Trials: about 18, and at most 24." in said
    assert (world.bill, world.store.exists()) == (0, False)


@pytest.mark.slow
def test_findings_that_stored_or_new_runs_sometimes_missed_become_aims(world):
    evals = world.skill / "evals/evals.json"
    evals.write_text(evals.read_text().replace("Write note 2.", "Write the unlucky note."))
    world.run("evaluate")
    world.kinds = ["unlucky", *["easy"] * 7]
    harder(world, count=7)

    first, second = (prompt for role, prompt in world.asked if role == "HarderTasks")
    assert quoted(first, "aim 2: missed finding") == ["It does sign"]
    assert quoted(first, "aim 2: task note-2")
    assert quoted(second, "aim 1: task unlucky")


def test_the_price_counts_each_question_of_a_large_skill_and_follows_what_was_paid(world, capsys):
    (world.skill / "long.md").write_text("".join(f"## Rule {n}\n\nKeep to it.\n\n" for n in range(100)))
    world.agent_usd = (0.43, 0.43)
    with pytest.raises(InfrastructureError, match="usage limit"):
        harder(world, count=1, faults=Faults(usage_limit_at=8))
    assert "a typical figure, since none is stored" in capsys.readouterr().err
    harder(world, count=1, dry_run=True)

    said = capsys.readouterr().out
    assert len(world.asked) == 5
    assert "about 5, to map, draft and review" in said
    assert "A trial: $0.45, measured on 1 stored trial" in said
    assert f"${world.bill:.2f} is stored from an earlier start" in said


def test_a_file_that_would_leave_the_workspace_or_steer_the_agent_drops_its_task_before_any_trial(world, capsys):
    world.paths = ["../x", str(world.root / "x"), ".Claude/settings.json", "n" * 300, ".skillopt-setup/x", "./a//b"]
    harder(world)

    assert "Dropped as unusable, before any trial: 5" in capsys.readouterr().out
    assert len(world.prompts) == 2
    assert [file.path for task in loaded(world).tasks for file in task.files] == ["a/b"]


@pytest.mark.parametrize("role", ["HarderTasks", pytest.param("TaskReviews", marks=pytest.mark.slow)])
def test_bad_replies_end_it_early_and_lose_no_task_that_was_paid_for(world, capsys, role):
    world.kinds = ["hard", *["invented"] * 5]
    world.garbles = lambda asked, number: asked == role and number > 1
    harder(world, count=60)

    said = capsys.readouterr().out
    assert [task.name for task in loaded(world).tasks[4:]] == ["hard"]
    assert len(world.prompts) == 2  # no draft ran without its review
    assert [asked for asked, _ in world.asked].count(role) == 5
    assert said.count("A batch of drafts was given up") == 2
    assert "Unusable replies from the drafting model" in said
    assert f"Cost: ${world.bill:.2f}." in said


@pytest.mark.slow
def test_with_only_bad_replies_it_fails_and_a_repeat_asks_again(world):
    world.garbles = lambda role, number: role == "HarderTasks" and number <= 2
    with pytest.raises(InfrastructureError, match=r"No draft could be run.*required form"):
        harder(world, count=1)
    harder(world, count=1)

    assert world.drafted.exists()
    assert set(world.finished.values()) == {1}


@pytest.mark.slow
def test_a_draft_that_ran_out_of_its_allowance_runs_again_under_a_higher_cap(world, monkeypatch, capsys):
    finished = stand_ins._Farm._finished

    def cut_short(farm, job):
        event = finished(farm, job)
        allowance = 0.5 if world.is_tight else 1.0
        stopped = {"status": "agent_failed", "reason": "trial_budget"} if world.is_tight else {}
        update = {"allowance_usd": allowance} | (stopped if "hard" in job.spec.prompt else {})
        return replace(event, result=replace(event.result, record=event.result.record.model_copy(update=update)))

    monkeypatch.setattr(stand_ins._Farm, "_finished", cut_short)
    world.kinds, world.is_tight = ["hard", "easy"], True
    harder(world, "budget.max_usd=4", count=2)
    assert "did not finish (trial_budget), so nothing was judged. Raise budget.trial_usd" in capsys.readouterr().out
    assert not world.drafted.exists()
    world.is_tight = False
    harder(world, count=2)

    assert "Trials: 3 (2 run, 1 reused" in capsys.readouterr().out
    assert world.drafted.exists()


@pytest.mark.slow
def test_files_saved_on_windows_are_read_and_none_of_the_users_is_changed(world):
    mine = {"evals": [{"name": "hard", "prompt": "Write my own note.", "expected_findings": ["It does greet"]}]}
    world.drafted.write_text(json.dumps(mine, indent=1))
    for path in snapshot(world.skill):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    before = snapshot(world.skill)
    harder(world, count=1)

    (new,) = snapshot(world.skill).items() - before.items()
    (case,) = json.loads(new[0].read_text())["evals"]
    assert (new[0].name, case["name"]) == ("evals.drafted-2.json", "hard-2")
    assert case["finding_support"][0]["quote"].split() == RULE.split()


def test_a_trigger_case_needs_a_real_sibling_and_words_from_the_skill_that_should_load(world):
    def entry(description, more=""):
        return f"\ufeff---\r\ndescription: {description}\r\n{more}---\r\n\r\nDo it.\r\n".encode()

    siblings = [
        File("skills/mailer/SKILL.md", entry("Sends letters by post.")),
        File("skills/mailer/template/SKILL.md", entry("An example.")),
        File("skills/deploy/SKILL.md", entry("Deploys.", "disable-model-invocation: true\r\n")),
    ]
    inputs, surroundings = Arguments().read(world.skill), SimpleNamespace(files=siblings)
    rivals = rival_skills(inputs, surroundings)
    written = [
        ("mailer", True, "Jot something for the postman.", "Writes notes."),
        ("mailer", False, "Get this note into the post.", "Sends letters"),
        ("mailer", False, "Mail my note.", "Writes notes."),
        ("deploy", False, "Ship the release notes.", "Deploys."),
        ("mailer", True, "Write note 1.", "Writes notes."),
    ]
    fields = ("sibling", "should_trigger", "prompt", "quote")
    reply = TriggerDrafts(trigger_cases=[{"name": "case", **dict(zip(fields, each, strict=True))} for each in written])
    questions = SimpleNamespace(model=SimpleNamespace(prompt_bytes=100_000), ask=lambda *_: reply)
    drafts = write_trigger_cases(5, rivals, inputs, [], questions)

    assert rivals == {"mailer": "Sends letters by post."}
    assert rival_skills(loaded(world), surroundings) == {}  # the chat agent has no choice of skills
    assert [each.outcome and each.outcome.fate for each in drafts] == [None, None, "unfair", "unusable", "unusable"]
    assert [each.supports[0].source for each in drafts[:2]] == ["SKILL.md", "the description of mailer"]


def test_a_quotation_must_be_there_word_for_word():
    texts = {"a.md": "Never round a total.", "b.md": "Round   each\nline (always)."}
    assert find_support("f", "Round each line (always)", texts).source == "b.md"
    assert [find_support("f", quote, texts) for quote in ("Always round a total", "Never", "Round .* line", "")] == [
        None
    ] * 4


class Lacking:
    def __init__(self, *names):
        self.lacks = [Lack("program", name, name, "not found") for name in names]

    def unexpected(self, record, task):
        return self.lacks


def test_a_failure_counts_only_if_it_is_the_skills_and_comes_back():
    def run(*missed, denials=0, unscored=False):
        findings = [
            FindingResult(finding=name, met=name not in missed, evidence="", unscored=unscored) for name in "ab"
        ]
        record = TrialRecord(trial_id="t", status="completed", denials=denials, skill_loaded=True)
        cell = Cell(Arm(Artifact("writer", "Write.")), "t", 0)
        return Score(cell, "scored", 0.5, record=record, judgment=Judgment(quality=0.5, findings=findings))

    def fate(*runs, lacking=()):
        outcome = outcome_of(Task("t", "Do.", ("a", "b")), runs, Lacking(*lacking))
        return outcome and outcome.fate

    skipped = replace(run(), status="skipped", reason="crashed", record=None, judgment=None)
    timed_out = replace(run(), status="agent_failed", reason="timeout", judgment=None)
    assert (fate(run("a")), fate(run("a"), run("a", "b")), fate(run("a"), run("b"))) == (None, "fails", "fails_once")
    assert fate(run(denials=1), lacking=["jq"]) == "passes"
    for doubtful in (skipped, timed_out, run("a", denials=1), run("a", unscored=True)):
        assert fate(doubtful) == fate(run("a"), doubtful) == "not_shown"
    assert fate(run("a"), lacking=["jq"]) == "not_shown"
