"""The real workflows with a stand-in for the farm and the models, on a clock of their own, and faults at will.

What a trial answers and costs follows from its id, so any two runs that make the same trial get the same result.
The world keeps its own bill, apart from the product's account.
"""

import json
import random
import re
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace

import skillopt
from skillopt.core.failures import Failure
from skillopt.core.secrets import Credentials
from skillopt.core.trace import TraceStep, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.farm.events import Failed, Finished, Judged, Started, Withdrawn
from skillopt.models.route import Completion, ModelError
from skillopt.store.store import Store
from skillopt.workflows.top_up.command import add_runs
from tests.support.project import DIMENSIONS

MODEL = "anthropic/claude-sonnet-4-6"
SETTINGS = ["runner.agent=chat", "mlflow.tracking_uri=none"]
SETTINGS += [f"{section}.model={MODEL}" for section in ("runner", "judge", "skillopt")]
HABITS = ("greet", "thank", "sign")
SKILL = "---\nname: writer\ndescription: Writes notes. Use for notes.\n---\n\n## Steps\n\n- Write the note.\n"
ROLES = {"Grades": "judge", "Reflection": "reflection", "Readiness": "probe"}


class Killed(BaseException):
    """Like kill -9: once it has struck, the process writes nothing more to the store."""


@dataclass
class Faults:
    """Those of one invocation. A moment is a count of the attempts that it has started."""

    kill_at_write: int | None = None
    pause_at: int | None = None
    lost_actor_at: int | None = None
    usage_limit_at: int | None = None
    outage_at: int | None = None
    outage_s: float = 3600
    outage_of: tuple = ("agent", "judge", "reflection", "probe")
    unreadable: object = field(default=lambda _prompt: False)


class World:
    def __init__(self, monkeypatch, root, *, tasks=4):
        self.root, self.store = root, root / "store"
        self.now = 1_900_000_000.0
        self.bill = self.cut_off = 0.0
        self.finished = Counter()  # by role and call
        self.calls = Counter()  # by role, failed ones included
        self.abandoned = 0  # attempts that a process left in flight, though it was not killed
        self.agent_usd, self.judge_usd = (0.05, 0.25), 0.02
        self.answered_by = lambda role, key: "claude-sonnet-4-6"
        self.overage = False
        self.on_step = lambda: None
        self.random = random.Random(0)
        self.lift()
        self.write_skill("writer", tasks=tasks)
        for module in ("attempts", "limits"):
            monkeypatch.setattr(f"skillopt.measure.{module}.time", self)
        monkeypatch.setattr("skillopt.models.model.RETRY_WAITS_S", (0, 0, 0, 0))
        for module in ("session", "top_up.command"):
            monkeypatch.setattr(f"skillopt.workflows.{module}.Farm", lambda _, agents, judge: _Farm(self, judge))
        monkeypatch.setattr("skillopt.workflows.session.Store", lambda root: _MortalStore(root, self))
        mortal = SimpleNamespace(existing=lambda root: _MortalStore(root, self))
        monkeypatch.setattr("skillopt.workflows.top_up.command.Store", mortal)
        for module in ("session", "preflight", "top_up.command"):
            monkeypatch.setattr(f"skillopt.workflows.{module}.route_to", lambda *_: _Route(self))

    def write_skill(self, folder, *habits, tasks=4):
        evals = [
            {"name": f"note-{n}", "prompt": f"Write note {n}.", "expected_findings": [f"It does {HABITS[n % 3]}"]}
            for n in range(tasks)
        ]
        (self.root / folder / "evals").mkdir(parents=True)
        (self.root / folder / "evals/evals.json").write_text(json.dumps({"skill_name": "writer", "evals": evals}))
        (self.root / folder / "SKILL.md").write_text(SKILL + "".join(f"- Always {habit}.\n" for habit in habits))

    def run(self, kind, *overrides, faults=None, after="writer", **options):
        self.lift(faults)
        settings = [*SETTINGS, *overrides]
        paths = [self.root / "writer", *[self.root / after] * (kind == "compare")]
        return getattr(skillopt, kind)(*paths, store=self.store, overrides=settings, progress=False, **options)

    def top_up(self, usd, run_id=None, *, faults=None, **options):
        self.lift(faults)
        return add_runs(run_id, usd, store_dir=self.store, visible=False, **options)

    def lift(self, faults=None):
        self.faults = faults or Faults()
        self.attempts, self.writes = count(), count()
        self.limited_until = self.down_until = 0.0
        self.reply_in_hand = self.killed = False

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += max(seconds, 60.0 * (self.now < self.limited_until))  # an hour takes fewer steps so
        self.on_step()

    def begin_attempt(self):
        """Returns what becomes of the attempts in flight, if anything."""
        number, faults = next(self.attempts), self.faults
        self.now += 0.2
        if number == faults.usage_limit_at:
            self.limited_until = self.now + 3600
        if number == faults.outage_at:
            self.down_until = self.now + faults.outage_s
        if number == faults.pause_at:
            self.now += 5 * 3600
            return "server_error"  # their connections are gone
        return "worker_died" if number == faults.lost_actor_at else None

    def refusal(self, role):
        if self.now < self.limited_until:
            return "usage_limit"
        return "server_error" if self.now < self.down_until and role in self.faults.outage_of else None

    def charge(self, usd, *, finished=None, cut_off=False):
        self.bill += usd
        self.cut_off += usd * cut_off
        self.finished.update([finished] if finished else [])
        return usd

    def price(self, job):
        return self.judge_usd if job.stored else random.Random(job.spec.trial_id).uniform(*self.agent_usd)


class _MortalStore(Store):
    def __init__(self, root, world):
        super().__init__(root)
        self._db.execute("PRAGMA synchronous = OFF")
        self.world, self.dead = world, False

    def _execute(self, query, values):
        if self.dead:
            raise Killed
        rows, world = super()._execute(query, values), self.world
        if not query.startswith("SELECT"):
            # A reply is counted and then stored. Between those two writes it is still in flight.
            in_hand, world.reply_in_hand = world.reply_in_hand, False
            kill_at = world.faults.kill_at_write
            self.dead = world.killed = kill_at is not None and next(world.writes) >= kill_at and not in_hand
        return rows


@dataclass
class _Route:
    world: World
    model, credentials, assumed_window = MODEL, Credentials("scripted"), 200_000

    async def complete(self, system, prompt, schema, key):
        world, role = self.world, ROLES[schema["title"]]
        if world.killed:
            raise Killed
        if role != "judge":
            world.begin_attempt()
            world.calls[role] += 1
        if reason := world.refusal(role):
            raise ModelError(MODEL, reason, "Scripted.", 0.0, resets_at=world.limited_until)
        usd = {"judge": world.judge_usd, "reflection": 0.06, "probe": 0.001}[role]
        question = prompt.partition("\n\nAn earlier reply")[0]
        if role == "judge" and world.faults.unreadable(question):
            return Completion("I cannot grade this.", world.charge(usd))
        world.reply_in_hand = role != "judge"
        reply = {"judge": _grades, "reflection": _reflection, "probe": lambda _: {"ready": True}}[role](question)
        world.charge(usd, finished=None if role == "probe" else (role, question))
        return Completion(json.dumps(reply), usd, world.answered_by(role, question), world.overage)


def _answer(spec):
    luck = random.Random(f"answer {spec.trial_id}")
    kept = [habit for habit in HABITS if luck.random() < (0.95 if f"Always {habit}" in (spec.text or "") else 0.1)]
    return f"Note {spec.trial_id}: " + " ".join(f"did-{habit}" for habit in kept) + " polish" * luck.randrange(2)


def _grades(prompt):
    answer = prompt.rpartition('what="final answer">')[2]
    met = "did-" + re.search(r"It does (\w+)", prompt)[1] in answer
    score = (4 if met else 2) + ("polish" in answer)
    return {
        "findings": [{"number": 1, "met": met, "evidence": "See the note."}],
        "dimensions": [{"name": name, "score": score, "reason": "Scripted."} for name in DIMENSIONS],
    }


def _reflection(prompt):
    luck = random.Random(prompt)
    habit = luck.choice(
        [*(each for each in HABITS if f"- Always {each}." not in prompt), f"idle {luck.randrange(999)}"]
    )
    edit = {"op": "insert_after", "target": "- Write the note.", "text": f"- Always {habit}."}
    note = {"evidence": "It lacks one.", "hypothesis": "It helps.", "dimension": "correctness", "summary": habit}
    return {"diagnosis": "A habit is missing.", "changes": [note | {"edit": edit}]}


class _Farm:
    """Attempts end in any order."""

    known_slots = slots = 4
    running, notice = 0, ""

    def __init__(self, world, judge):
        self.world, self.judge = world, judge
        self.waiting, self.flying, self.events = deque(), [], deque()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.world.abandoned += 0 if self.world.killed else len(self.flying)
        for job, refused in self.flying:
            self.world.charge(self._so_far(job, refused), cut_off=True)

    def start(self):
        pass

    def add_bundle(self, bundle):
        pass

    def submit(self, job):
        self.waiting.append(job)

    def withdraw(self):
        while self.waiting:
            self.events.append(Withdrawn(self.waiting.popleft().spec.trial_id))

    def next_event(self, timeout):
        self.world.on_step()
        if self.world.killed:
            raise Killed
        if self.events:
            return self.events.popleft()
        if self.waiting and len(self.flying) < self.slots:
            job = self.waiting.popleft()
            if reason := self.world.begin_attempt():
                self.events.extend(self._fail(*each, reason) for each in self.flying)
                self.flying = []
            role = "judge" if job.stored else "agent"
            self.world.calls[role] += 1
            self.flying.append((job, bool(self.world.refusal(role))))
            return Started(job.spec.trial_id)
        job, refused = self.flying.pop(self.world.random.randrange(len(self.flying)))
        if reason := self.world.refusal("judge" if job.stored else "agent"):
            return self._fail(job, refused, reason)
        return self._judged(job) if job.stored else self._finished(job)

    def _so_far(self, job, refused):
        return 0.0 if refused else self.world.price(job) * self.world.random.random()

    def _fail(self, job, refused, reason):
        usd = self.world.charge(self._so_far(job, refused), cut_off=reason != "server_error")
        vanished, resets_at = reason == "worker_died", self.world.limited_until
        told = (job.spec.trial_id, reason, Failure(reason).detail, 0.0 if vanished else usd)
        return Failed(*told, vanished=vanished, resets_at=resets_at)

    def _finished(self, job):
        world, trial_id = self.world, job.spec.trial_id
        usd = world.charge(world.price(job), finished=("agent", trial_id))
        answered = {"models": [world.answered_by("agent", trial_id)], "overage": world.overage}
        record = TrialRecord(trial_id=trial_id, status="completed", cost_usd=usd, skill_loaded=True, **answered)
        steps = [TraceStep("prompt", input=job.spec.prompt), TraceStep("answer", output=_answer(job.spec))]
        return Finished(TrialResult(record, to_table(steps)))

    def _judged(self, job):
        earlier = [Failure(failed.reason, failed.evidence) for failed in job.earlier]
        try:
            self.judge.score_once(job.task, job.stored(), earlier).send(None)  # the scripted route never waits
        except StopIteration as done:
            return Judged(job.spec.trial_id, done.value)
        except ModelError as error:
            return Failed(job.spec.trial_id, error.reason, error.detail, error.cost_usd, evidence=error.evidence)
