"""What of the user's folders reaches a trial."""

import os
from pathlib import Path

import pytest

from skillopt.core.files import File
from skillopt.workflows.inputs import load_inputs
from tests.support.user_files import SKILL, load_skill, make_skill, read, refusal_of, write

PNG = b"\x89PNG\r\n\x1a\n\0\xff"


def with_files(*files, **options):
    return read([{"prompt": "Why?", "assertions": ["x"], "files": list(files)}], **options)


def paths(files):
    return [file.path for file in files]


def test_resources_keep_their_bytes_and_modes():
    text = "\ufeff" + SKILL.replace("\n", "\r\n")
    write("triage/SKILL.md", text)
    write("triage/assets/logo.png", PNG).chmod(0o644)
    write("triage/scripts/scan.sh", "#!/bin/sh\r\n").chmod(0o755)
    os.mkfifo("triage/pipe")
    Path("triage/assets/loop").symlink_to("..")
    skill = load_skill(Path("triage"))
    assert (skill.name, skill.text) == ("triage", text)
    assert skill.files == (File("assets/logo.png", PNG, 0o644), File("scripts/scan.sh", b"#!/bin/sh\r\n", 0o755))


def test_the_answer_key_is_no_part_of_the_skill():
    hidden = (
        "evals/evals.json evals/results/old.md tests/fixtures/app.log .skillopt/x .git/config .env .env.local lib/.env "
        "benchmark.json report.html SKILL.candidate.md triage_Optimized/SKILL.md skillopt.yaml"
    )
    for name in (*hidden.split(), "references/guide.md", "assets/report.html"):
        write(f"triage/{name}", "secret")
    Path("triage/references/answers.json").symlink_to("../evals/evals.json")
    suite = write(
        "triage/tests/suite.json", [{"prompt": "p", "files": ["tests/fixtures/app.log", "references/guide.md"]}]
    )
    write("triage/tests/suite.drafted.json", [{"prompt": "q"}])
    inputs = load_inputs(make_skill(), evals=suite, config=write("triage/settings.yaml", ""))
    assert paths(inputs.artifact.files) == ["assets/report.html", "references/guide.md"]
    assert len(inputs.tasks) == 2 and Path("triage/evals").resolve() in inputs.answer_key


def test_a_link_out_of_the_skill_is_left_out_with_a_warning():
    make_skill()
    Path("triage/notes.md").symlink_to(write("private.md", "secret").resolve())
    assert with_files().artifact.files == ()
    inputs = with_files(overrides=["runner.surroundings=false"])
    assert inputs.artifact.files == () and "will not get notes.md" in inputs.warnings[0]


def test_any_markdown_file_is_a_skill():
    for name in ("SKILL.md", "SKILL.candidate.md", "references/a.md"):
        write(f"triage_Optimized/{name}", name)
    candidate = load_skill(Path("triage_Optimized/SKILL.candidate.md"))
    assert (candidate.name, candidate.text, paths(candidate.files)) == (
        "triage",
        "SKILL.candidate.md",
        ["references/a.md"],
    )
    lone = load_skill(write("v1.md", SKILL))
    assert (lone.name, lone.files) == ("triage", ())
    assert load_skill(write("lower/skill.md", SKILL).parent).text == SKILL


@pytest.mark.parametrize(
    ("content", "message"),
    [("\ufeff\n", "is empty"), (SKILL.encode("utf-16"), "UTF-8"), ("x" * 1_000_001, "limit of 1 MB")],
    ids=["empty", "utf-16", "large"],
)
def test_an_unusable_skill_is_refused(content, message):
    assert message in refusal_of(load_skill, write("triage/SKILL.md", content).parent)


def test_a_folder_of_skills_suggests_one():
    make_skill()
    assert "did you mean triage?" in refusal_of(load_skill, Path())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# No frontmatter\n", "does not start with frontmatter"),
        (SKILL.replace("name: triage", "disable-model-invocation: true"), "never loads on its own"),
        (SKILL.replace("description", "summary"), "has no description"),
        (SKILL.replace("Use when", "Use: when"), "not valid YAML"),
        (SKILL.replace("name: triage", "name: Tri--age"), "lowercase letters"),
        (SKILL.replace("name: triage", "name: other"), "its folder's name"),
        (SKILL.replace("failing.", "x" * 1024), "limit of 1,024"),
        (SKILL + "\n" * 500, "advises under 500"),
    ],
    ids=range(8),
)
def test_an_odd_skill_loads_with_a_warning(text, message):
    skill = make_skill([{"prompt": "p", "assertions": ["x"]}])
    write("triage/SKILL.md", text)
    assert message in load_inputs(skill).warnings[0]


@pytest.mark.parametrize(
    ("entry", "placed"),
    [
        ("evals/files/logs/a.log", "evals/files/logs/a.log"),
        (".\\evals\\files\\logs\\a.log", "evals/files/logs/a.log"),
        ("files/logs/a.log", "files/logs/a.log"),
        ("logs/", "logs/a.log"),
        ("triage/evals/files/logs/a.log", "triage/evals/files/logs/a.log"),
        ("../triage/evals/files/logs/a.log", "evals/files/logs/a.log"),
        ({"path": "evals/files/logs/a.log"}, "evals/files/logs/a.log"),
        ({"source": "files/logs", "dest": "var"}, "var/a.log"),
        ({"path": "in/a.log", "content": " boom\n"}, "in/a.log"),
        ({"in/a.log": " boom\n"}, "in/a.log"),
    ],
)
def test_a_fixture_is_placed_where_it_is_named(entry, placed):
    write("triage/evals/files/logs/a.log", " boom\n")
    assert [(file.path, file.data) for file in with_files(entry).tasks[0].files] == [(placed, b" boom\n")]


def test_a_fixture_may_come_from_the_project():
    write("project/src/run.sh", "x").chmod(0o755)
    assert with_files("src/run.sh", project_root=Path("project")).tasks[0].files == (File("src/run.sh", b"x", 0o755),)


def test_the_agent_is_told_of_files_that_the_prompt_does_not_name():
    files = (File("logs/a.log", b""),)
    task = with_files({"logs/a.log": ""}).tasks[0]
    assert (task.files, task.briefing) == (files, "Why?\n\nInput files: logs/a.log")
    named = read([{"prompt": "Read logs/a.log.", "files": {"logs/a.log": ""}}]).tasks[0]
    assert (named.files, named.briefing) == (files, "Read logs/a.log.")


def test_the_original_skill_is_never_a_fixture():
    write("triage/references/guide.md", "x")
    inputs = with_files("SKILL.md", "references/guide.md")
    assert paths(inputs.tasks[0].files) == ["references/guide.md"] and "SKILL.md is left out" in inputs.warnings[0]


def test_a_missing_fixture_stops_a_run_and_only_warns_a_check():
    assert "the fixture gone.log is not in" in refusal_of(with_files, "gone.log")
    assert "the fixture gone.log is not in" in with_files("gone.log", allow_missing_fixtures=True).warnings[0]


@pytest.mark.parametrize(
    "entry",
    [
        "../private.txt",
        "../../nowhere.txt",
        "ABSOLUTE",
        "evals/files/link.txt",
        "evals/files",
        "evals/door/private.txt",
        {"path": "../a.txt", "content": "x"},
        {"path": "/tmp/a.txt", "content": "x"},
        {"source": "SKILL.md", "dest": "a/../../b"},
    ],
    ids=str,
)
def test_a_fixture_that_leaves_its_folders_is_refused(entry):
    private = write("private.txt", "secret").resolve()
    write("triage/evals/files/a.log", "x").with_name("link.txt").symlink_to(private)
    Path("triage/evals/door").symlink_to(private.parent)
    assert "leads outside" in refusal_of(
        with_files, str(private) if entry == "ABSOLUTE" else entry, allow_missing_fixtures=True
    )


@pytest.mark.parametrize("entry", ["evals/evals.json", "evals", ".", "copy.json", "skillopt.yaml"])
def test_a_fixture_may_not_be_the_answer_key(entry):
    make_skill()
    Path("triage/copy.json").symlink_to("evals/evals.json")
    assert "answer key" in refusal_of(with_files, entry, config=write("triage/skillopt.yaml", ""))


def test_fixtures_that_clash_or_are_too_large_are_refused():
    assert "both placed at a" in refusal_of(with_files, {"a": "1"}, {"a": "2"})
    assert "both a file and a folder" in refusal_of(with_files, {"a": "1", "a/b": "2"})
    os.truncate(write("triage/evals/big.bin", ""), 200_000_001)
    assert "limit of 200 MB" in refusal_of(with_files, "big.bin")
