"""Every reason for which a trial or a model call can fail: whose fault it is, and what follows from it."""

from dataclasses import dataclass
from typing import Literal

# agent_failed: the model or its instructions. A trial scores 0, since a better artifact could have avoided it.
# infrastructure: retried, then skipped; never a score.
# fatal: no retry can help, so the run stops.
Blame = Literal["agent_failed", "infrastructure", "fatal"]

MAX_ATTEMPTS = 6
BY_JUDGE = "judge_"  # begins the reason of a trial that ran, but that the judge could not score
OVER_BUDGET = "budget"  # the reason of a trial that the budget did not reach


@dataclass(frozen=True)
class Reason:
    blame: Blame
    cause: str
    fix: str = ""
    transient: bool = False  # the same request may succeed later
    slow: bool = False  # finding that out takes very long
    too_fast: bool = False  # the provider wants fewer calls at once
    by_chance: bool = False  # the model may well answer otherwise next time
    lasting: bool = False  # a second attempt would end the same way

    @property
    def attempts(self) -> int:
        """How often a call is made in all, if it keeps failing for this reason."""
        if self.lasting:
            return 1
        return MAX_ATTEMPTS if self.transient and not self.slow else 3 if self.by_chance else 2


REASONS = {
    "timeout": Reason(
        "agent_failed",
        "The agent was still working at optimization.trial_timeout.",
        "Raise optimization.trial_timeout, or make the tasks smaller.",
    ),
    "max_turns": Reason(
        "agent_failed", "The agent reached runner.max_turns.", "Raise runner.max_turns, or make the tasks smaller."
    ),
    "trial_budget": Reason(
        "agent_failed",
        "The agent spent its allowance, budget.trial_usd.",
        "Raise budget.trial_usd, or make the tasks smaller.",
    ),
    "context_overflow": Reason("agent_failed", "The conversation does not fit the model's context window."),
    "output_limit": Reason("agent_failed", "The output was cut off at its size limit."),
    "refusal": Reason("agent_failed", "The model declined to answer."),
    "no_answer": Reason("agent_failed", "The agent ended without an answer."),
    "unreadable": Reason("agent_failed", "The reply did not have the required form.", by_chance=True),
    "rate_limit": Reason("infrastructure", "The API's rate limit was reached.", transient=True, too_fast=True),
    "overloaded": Reason("infrastructure", "The API is overloaded.", transient=True, too_fast=True),
    "server_error": Reason(
        "infrastructure",
        "The API failed or could not be reached.",
        "Check the network, and the address if you set one: api_base, or a variable such as ANTHROPIC_BASE_URL.",
        transient=True,
    ),
    "api_timeout": Reason("infrastructure", "The time ran out while waiting for the API.", transient=True, slow=True),
    "invalid_request": Reason("infrastructure", "The API rejected a request."),
    "crashed": Reason("infrastructure", "The Claude CLI ended without a result.", transient=True),
    "workspace": Reason(
        "infrastructure",
        "The workspace could not be prepared or read.",
        "Check this machine's free disk.",
        transient=True,
    ),
    "mcp_server": Reason(
        "infrastructure", "An MCP server did not start.", "Check runner.mcp_config, .mounts and .env.", transient=True
    ),
    "task_setup": Reason(
        "infrastructure",
        "The task's setup failed, so the agent did not start.",
        "Give it what it needs with runner.setup, runner.network or --project-root, or correct it.",
        lasting=True,
    ),
    "simulated_user": Reason(
        "infrastructure", "The simulated user gave no usable reply.", "Try another runner.user_model.", by_chance=True
    ),
    "cancelled": Reason("infrastructure", "The trial was cancelled.", transient=True),
    "paused": Reason("infrastructure", "A command failed while the machine was paused.", transient=True),
    "worker_died": Reason("infrastructure", "An actor or its node died.", transient=True),
    "node_unreachable": Reason("infrastructure", "An actor stopped answering.", transient=True),
    "hung": Reason("infrastructure", "The call ran far past its time limit.", transient=True, slow=True),
    "worker_error": Reason("infrastructure", "An actor raised an error."),
    "authentication": Reason(
        "fatal", "The credentials are missing or were refused.", "Correct them, then run `skillopt doctor`."
    ),
    "billing": Reason(
        "fatal", "The account cannot pay for requests.", "Add credit, then repeat the command to resume."
    ),
    "usage_limit": Reason("fatal", "The usage limit of the subscription or the account was reached."),
    "spend_limit": Reason(
        "fatal",
        "The account has reached the spend limit that was set for it.",
        "Raise that limit with the provider, or wait until it ends; then repeat the command to resume.",
    ),
    "cli_changed": Reason(
        "fatal",
        "The Claude CLI was replaced by another version during the run.",
        "Repeat the command: it goes on with the earlier version if that is still installed, or says what it costs.",
    ),
    "skill_command": Reason(
        "fatal",
        "A !`command` in the skill failed, so the skill did not load.",
        "Give it what it needs with --project-root, runner.mounts, runner.env or runner.tools, or correct it.",
    ),
    "setup_failed": Reason(
        "fatal",
        "runner.setup failed, so no agent started.",
        "Correct it, or give it what it needs: a file of your repository with --project-root, and anything else with "
        "runner.mounts or runner.env.",
    ),
    "unknown_model": Reason(
        "fatal",
        "The model does not exist, or these credentials cannot use it.",
        "Correct its name or api_base. The claude agent takes names such as sonnet; the chat agent, openai/gpt-4o; "
        "the judge and the reflection model, that or claude-cli/sonnet.",
    ),
    "cannot_start": Reason(
        "fatal",
        "The Claude CLI did not start.",
        "Check runner.command, update the CLI, or set SKILLOPT_CLAUDE=bundled.",
    ),
    "skill_not_callable": Reason(
        "fatal", "The skill cannot be called by name.", "It must be user-invocable, with no space in its name."
    ),
    "plugin_not_loaded": Reason(
        "fatal",
        "The Claude CLI did not load the skill's plugin.",
        "Correct what `claude plugin validate` reports, or set runner.surroundings=false to run the skill alone.",
    ),
    "subagent_not_found": Reason(
        "fatal", "The Claude CLI did not load the subagent.", "Check the name and description in its frontmatter."
    ),
}

_BY_STATUS = {
    401: "authentication",
    402: "billing",
    403: "authentication",
    404: "unknown_model",
    429: "rate_limit",
    529: "overloaded",
    **dict.fromkeys((400, 413, 422), "invalid_request"),
}


@dataclass(frozen=True)
class Failure:
    reason: str  # a key of REASONS
    evidence: str = ""  # in the words of whatever failed; redact before showing
    resets_at: float | None = None  # Unix time at which a usage limit ends, if the provider said

    @property
    def status(self) -> Blame:
        return REASONS[self.reason].blame

    @property
    def detail(self) -> str:
        reason, evidence = REASONS[self.reason], self.evidence.strip()
        return " ".join(filter(None, (reason.cause, reason.fix, evidence and f"({evidence})")))


class Unprepared(Exception):
    """A trial's environment could not be made, so its agent never started."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


def may_pass(skip: str) -> bool:
    """Whether a trial that was skipped for this reason may get a score when it is tried again."""
    reason = REASONS.get(skip.removeprefix(BY_JUDGE))
    return reason is not None and (reason.transient or reason.by_chance)


def http_reason(status: int | None) -> str:
    return _BY_STATUS.get(status or 0, "server_error")
