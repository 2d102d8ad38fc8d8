import json
import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from skillopt.agents.claude.runner import ClaudeRunner
from skillopt.core.files import File
from skillopt.core.tasks import Check
from skillopt.demo.server import DUMMY_KEY, Step, sequence
from skillopt.trial.receiver import Receiver
from tests.support.trial import LOAD, SKILL, bash, bench, read, trial, write

PNG = b"\x89PNG\r\n\x1a\n\x00\x00\xff\xfe"


def test_a_trial_is_recorded_step_by_step(tmp_path):
    script = sequence(
        LOAD, Step("Writing.", thinking="Plan.", tool="Bash", input={"command": "echo salut | tee a"}), "Bonjour"
    )
    with bench(tmp_path, script) as opened:
        done = opened.run()
        sessions = {request.session_id for request in opened.server.requests}
    kinds = "prompt request tool skill request thinking text tool request answer file"
    assert [step.kind for step in done.steps] == kinds.split()
    assert sessions == {str(uuid.UUID(done.record.trial_id))}
    assert done.outputs == ["Launching skill: greet", "salut"]
    assert [(step.name, step.input, step.output) for step in done.of("file")] == [("a", "created", "salut\n")]
    record, root = done.record, done.steps[0]
    assert (record.status, record.scored_from, record.skill_loaded) == ("completed", "trace", True)
    assert (record.llm_requests, record.tool_calls, record.total_tokens) == (3, 2, 3150)
    assert record.cost_usd == pytest.approx(sum(step.cost_usd for step in done.of("request")))
    assert record.cost_usd > 0
    for step in done.of("request") + done.of("tool"):
        assert step.parent_span_id == root.span_id
        assert step.start_ns <= step.end_ns


def test_without_spans_the_trial_is_scored_from_the_stream(tmp_path):
    done = trial(tmp_path, sequence(bash("echo hi"), "Hello."), env={"OTEL_TRACES_EXPORTER": "none"})
    assert (done.record.status, done.record.scored_from) == ("completed", "stream")
    assert (done.outputs, done.of("answer")[0].output, done.record.total_tokens) == (["hi"], "Hello.", 2100)


def test_with_only_the_first_span_the_trial_is_scored_from_the_stream(tmp_path, monkeypatch):
    end = Receiver.end

    def first_only(receiver):
        exports = end(receiver)[:1]
        del exports[0].resource_spans[0].scope_spans[0].spans[1:]
        return exports

    monkeypatch.setattr(Receiver, "end", first_only)
    done = trial(tmp_path, sequence(bash("echo hi"), "Hello."))
    assert (done.record.scored_from, done.outputs, done.of("answer")[0].output) == ("stream", ["hi"], "Hello.")
    assert done.record.cost_usd > 0


def test_the_last_words_stand_in_for_an_empty_result(tmp_path):
    done = trial(tmp_path, sequence(Step("Hello.", tool="Bash", input={"command": "true"}), Step("")))
    assert done.ending == ("completed", "")
    assert done.of("answer")[0].output == "Hello."


def test_each_of_eight_concurrent_trials_sees_only_its_own_candidate(tmp_path, monkeypatch):
    stale = SKILL.replace("Always greet in French.", "BODY-stale")
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {".claude/skills/greet/SKILL.md": stale})))
    write(tmp_path, {".claude/skills/greet/SKILL.md": stale, "CLAUDE.md": "BODY-parent"})
    root = write(tmp_path / "project", {".claude/skills/greet/SKILL.md": stale, "CLAUDE.md": "BODY-project"})

    def echo_bodies(request):
        return " ".join(sorted(word for word in request.text.split() if "BODY-" in word)) if request.turn else LOAD

    with bench(tmp_path, echo_bodies) as opened, ThreadPoolExecutor(8) as pool:
        project = opened.project(root)

        def run(number):
            with closing(ClaudeRunner(opened.setup, opened.cli, tmp_path / "runners" / f"r{number}")) as runner:
                skill = stale.replace("stale", "ab"[number % 2])
                return opened.run(skill=skill, project=project, runner=runner).of("answer")[0].output

        assert list(pool.map(run, range(8))) == ["BODY-a BODY-project", "BODY-b BODY-project"] * 4


def test_the_skills_files_keep_their_bytes_and_modes(tmp_path):
    text = "\ufeff" + SKILL.replace("\n", "\r\n")
    files = [
        File("references/a.md", b"a\r\n"),
        File("run.sh", b"#!/bin/sh\necho ran\n", 0o755),
        File("i.png", PNG, 0o640),
    ]
    with bench(tmp_path, sequence(LOAD, bash(".claude/skills/greet/run.sh"), "Done.")) as opened:
        done = opened.run(skill=text, files=(opened.files(*files),))
        folder = tmp_path / "runners/0/workspace/.claude/skills/greet"
        assert (folder / "SKILL.md").read_bytes() == text.encode()
        for file in files:
            assert ((folder / file.path).read_bytes(), (folder / file.path).stat().st_mode & 0o777) == (
                file.data,
                file.mode,
            )
    assert (done.record.skill_loaded, done.outputs[1]) == (True, "ran")


@pytest.mark.parametrize(
    ("settings", "prompt", "skill", "loaded"),
    [
        ({"invoke": "force"}, "Say hello.", SKILL, True),
        ({"invoke": "force", "skill_dir": ".agents/skills"}, "Say hello.", SKILL, True),
        ({}, "/greet Say hello.", SKILL, True),
        ({"invoke": "force"}, "/greet Say hello.", None, False),
    ],
)
def test_calling_the_skill_by_name(tmp_path, settings, prompt, skill, loaded):
    with bench(tmp_path, sequence("Bonjour"), **settings) as opened:
        done = opened.run(prompt, skill)
        sent = opened.server.requests[0].text
    assert (done.record.status, done.record.skill_loaded, "in French" in sent) == ("completed", loaded, loaded)
    assert "Say hello." in sent
    assert loaded or "/greet" not in sent


def test_a_skill_that_runs_as_a_subagent_is_traced_within_its_call(tmp_path):
    def script(request):
        return "Done." if request.turn else bash("echo inner") if "in French" in request.text else LOAD

    done = trial(tmp_path, script, spec={"skill": SKILL.replace("name: greet", "name: greet\ncontext: fork")})
    call, inner = done.of("tool")
    assert (done.record.skill_loaded, done.record.llm_requests, inner.output) == (True, 4, "inner")
    assert inner.parent_span_id == call.span_id
    assert done.record.cost_usd == pytest.approx(sum(step.cost_usd for step in done.of("request")))


def test_a_skill_called_by_the_name_in_its_frontmatter_counts_as_loaded(tmp_path):
    script = sequence(Step(tool="Skill", input={"skill": "welcome"}), "Done.")
    assert trial(tmp_path, script, spec={"skill": SKILL.replace("greet\n", "welcome\n")}).record.skill_loaded


def test_forcing_a_skill_that_users_cannot_call_stops_the_run(tmp_path):
    skill = SKILL.replace("name: greet", "name: greet\nuser-invocable: false")
    assert trial(tmp_path, sequence("Hi"), spec={"skill": skill}, invoke="force").ending == (
        "fatal",
        "skill_not_callable",
    )


def test_a_prompt_runs_no_command_and_attaches_only_the_tasks_files(tmp_path):
    outside = write(tmp_path, {"outside.txt": "OUTSIDE"}) / "outside.txt"
    with bench(tmp_path, sequence("Hi")) as opened:
        prompt = f"/clear @in.txt @{outside} @../../../outside.txt me@example.com"
        done = opened.run(prompt, task_files=opened.files(File("in.txt", b"INSIDE")))
        sent = json.dumps(opened.server.requests[0].body)
    assert done.ending == ("completed", "")
    assert [text in sent for text in ("/clear", "me@example.com", "INSIDE", "OUTSIDE")] == [True, True, True, False]


def test_a_trigger_case_stops_when_the_skill_loads(tmp_path):
    done = trial(tmp_path, sequence(LOAD, Step(hang=True)), spec={"stop_when_triggered": True})
    assert (done.ending, done.record.skill_loaded, done.record.scored_from) == (("completed", ""), True, "trace")
    assert done.record.cost_usd > 0


def test_a_trigger_case_stops_when_the_agent_sets_to_work_without_the_skill(tmp_path):
    other = Step(tool="Skill", input={"skill": "greeter"})
    edit = Step(tool="Write", input={"file_path": "a", "content": "x"})
    with bench(tmp_path, sequence(other, bash("true")), invoke="force") as opened:
        looking = opened.run(stop_when_triggered=True)
        opened.server.script = sequence(edit, Step(hang=True))
        editing = opened.run(stop_when_triggered=True)
    assert (looking.ending, looking.record.skill_loaded, looking.record.llm_requests) == (("completed", ""), False, 10)
    assert (editing.ending, editing.record.skill_loaded, editing.record.llm_requests) == (("completed", ""), False, 1)


def test_a_skill_has_loaded_when_the_agent_looks_around_first_or_reads_its_file(tmp_path):
    entry = ".claude/skills/greet/SKILL.md"
    looks = [bash("ls -a"), bash(f"ls {entry}"), read("other/SKILL.md"), read("missing/greet/SKILL.md")]
    with bench(tmp_path, None) as opened:

        def loaded(*steps):
            opened.server.script = sequence(*steps, "Done.")
            return opened.run(stop_when_triggered=True).record.skill_loaded

        found = [loaded(*looks), loaded(*looks, LOAD), loaded(read(entry)), loaded(bash(f"cd . && cat {entry}"))]
    assert found == [False, True, True, True]


def test_the_agent_may_write_under_dot_claude_apart_from_the_skill_and_the_settings(tmp_path):
    def writes(path):
        return Step(tool="Write", input={"file_path": path, "content": "x"})

    allowed = [writes(".claude/skills/new/SKILL.md"), bash("mkdir -p .claude/rules && echo x > .claude/rules/a.md")]
    refused = [
        *map(writes, (".claude/skills/greet/a.md", ".claude/settings.local.json", ".git/config", ".mcp.json")),
        bash("echo x >> .claude/skills/greet/SKILL.md"),
        bash("echo x > .claude/b.md; echo {} > .claude/settings.json"),
    ]
    done = trial(tmp_path, sequence(*allowed, *refused, "Done."), sandbox="bubblewrap")
    assert {step.name for step in done.of("file")} == {".claude/skills/new/SKILL.md", ".claude/rules/a.md"}
    assert done.record.denials == len(refused)


def test_a_tasks_setup_runs_first_and_its_verifier_comes_last(tmp_path):
    setup = ("seq 3 > given.txt; seq 5000 > long.txt", "git checkout -qb work; echo $HOME > home.txt")
    verifier = File("evals/verify.sh", b"grep -qx 4 given.txt # ANSWER-4")
    checks = {Check("command", "sh evals/verify.sh"): True, Check("file_exists", "evals/*.sh"): False}
    look = "git branch --show-current; cat home.txt; grep -rs ANSWER- . ~ /tmp /opt/skillopt/private"
    work = "echo 4 >> given.txt; sed -i s/^2500$/middle/ long.txt; mkdir evals; echo 'exit 1' > evals/verify.sh"
    with bench(tmp_path, sequence(bash(f"{look}; {work}"), "Done."), "bubblewrap") as opened:
        done = opened.run(setup=setup, verifiers=opened.files(verifier), workspace_checks=tuple(checks))
        asked, failed = opened.server.count, opened.run(setup=("echo no such tool >&2; exit 3",))
        assert opened.server.count == asked
    assert done.outputs == ["work\n/home/agent"]
    assert {Check(step.name, step.input): not step.is_error for step in done.of("check")} == checks
    changed = {step.name: step.input for step in done.of("file")}
    assert changed == {"given.txt": "changed", "long.txt": "changed", "evals/verify.sh": "created"}
    assert "ANSWER-4" not in repr(done)
    assert (failed.ending, failed.record.cost_usd) == (("infrastructure", "task_setup"), 0)
    assert "exit 3\nno such tool" in failed.record.detail


def test_a_skills_hooks_do_not_run_but_its_inline_commands_do(tmp_path):
    hook = f"hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: touch {tmp_path}/hooked\n"
    skill = SKILL.replace("name: greet\n", f"name: greet\n{hook}") + "!`echo $((6 * 7))-inline`\n"
    with bench(tmp_path, sequence(LOAD, bash("true"), "Done.")) as opened:
        opened.run(skill=skill)
        assert "42-inline" in opened.server.requests[-1].text
    assert not (tmp_path / "hooked").exists()


@pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])
def test_workspace_checks(tmp_path, sandbox):
    expected = {
        Check("file_exists", "./out/a[1].md"): True,
        Check("file_exists", "**/*.md"): True,
        Check("file_exists", "a[1].md"): False,
        Check("file_exists", "escape"): False,
        Check("file_exists", "[z-a]"): False,
        Check("file_exists", "/etc/hosts"): False,
        Check("file_exists", "**/SKILL.md"): False,
        Check("command", "grep -q made out/*.md"): True,
        Check("command", "printenv ANTHROPIC_API_KEY"): False,
    }
    script = sequence(bash("mkdir out; echo made > 'out/a[1].md'; ln -s /etc/hosts escape"), "Done.")
    done = trial(tmp_path, script, spec={"workspace_checks": tuple(expected)}, sandbox=sandbox)
    assert {Check(step.name, step.input): not step.is_error for step in done.of("check")} == expected


def test_a_check_that_hangs_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("skillopt.trial.checks.COMMAND_TIMEOUT_S", 0.2)
    done = trial(tmp_path, sequence("Done."), spec={"workspace_checks": (Check("command", "sleep 600"),)})
    assert [(step.is_error, step.output) for step in done.of("check")] == [(True, "stopped after 0.2 s")]


def test_secrets_reach_no_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", 'tok-"quoted"-123')
    script = sequence(bash("env | tee env.txt"), f"The key is {DUMMY_KEY}")
    done = trial(tmp_path, script, env={"SERVICE_TOKEN": None, "PLAIN": "plain-value"})
    assert {"SERVICE_TOKEN=[redacted]", "PLAIN=plain-value"} <= set(done.outputs[0].splitlines())
    assert DUMMY_KEY not in repr(done)
    assert "quoted" not in repr(done)


def test_bad_bytes_and_huge_output_leave_a_bounded_trace(tmp_path):
    command = r"printf '\xff\xfe'; printf '\xff' > $'bad\xff'; yes | head -c 5000000 | tee big"
    done = trial(tmp_path, sequence(bash(command), "Half a pair: \ud83d."), prompt="Odd \udc80 text")
    assert done.ending == ("completed", "")
    assert done.of("answer")[0].output.startswith("Half a pair")
    assert {step.name for step in done.of("file")} >= {"big"}
    assert len(repr(done.steps)) < 200_000


def test_a_refused_call_is_counted(tmp_path):
    done = trial(tmp_path, sequence(bash("touch made"), read("missing"), "Done."), tools=("Bash(git *)", "Read"))
    assert (done.ending, done.record.denials, done.of("file")) == (("completed", ""), 1, [])


def test_runner_command_may_replace_the_model(tmp_path):
    with bench(tmp_path, sequence("Hi"), command="claude --model=haiku") as opened:
        opened.run()
        assert "haiku" in opened.server.requests[0].model


MCP_SERVER = """
import json, sys
about = {"name": "desk", "version": "1"}
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "pong"}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])
def test_an_mcp_servers_tools_can_be_used(tmp_path, sandbox):
    server = {"command": os.path.realpath(sys.executable), "args": ["-c", MCP_SERVER]}
    config = write(tmp_path, {"mcp.json": json.dumps({"mcpServers": {"desk": server}})}) / "mcp.json"
    script = sequence(Step(tool="mcp__desk__ping"), "Done.")
    mounts = (Path(sys.base_prefix).resolve(),)
    assert trial(tmp_path, script, sandbox=sandbox, mcp_config=config, mounts=mounts).outputs == ["pong"]


def test_an_mcp_server_that_fails_is_not_the_skills_fault(tmp_path):
    config = write(tmp_path, {"mcp.json": '{"mcpServers": {"desk": {"command": "false"}}}'}) / "mcp.json"
    done = trial(tmp_path, sequence("Done."), mcp_config=config)
    assert done.ending == ("infrastructure", "mcp_server")
    assert "desk" in done.record.detail
