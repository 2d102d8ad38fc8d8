import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.trial.bundles import BundleCache, pack_files, pack_project
from skillopt.trial.project import project_files
from tests.support.trial import SKILL, write


def listed(root, exclude=()):
    return [file.path for file in project_files(root, exclude, "greet")]


def git_lists(root):
    listing = subprocess.check_output(["git", "ls-files", "-z", "--others", "--exclude-standard"], cwd=root)
    return sorted(os.fsdecode(listing).split("\0")[:-1])


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_ignore_rules_agree_with_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rules = {
        ".gitignore": "\ufeff*.log\r\nbuild/\r\n/top\r\nbroken\\\r\n!build/kept\r\ndata/*\r\n!data/in/\r\n**/gen/**",
        "app/.gitignore": "!keep.log\n/local\n# note\n",
        ".git/info/exclude": "private\n",
    }
    names = "a.log top private build/kept data/x data/in/y app/top app/keep.log app/b.log app/local app/sub/local"
    more = "app/build/z app/gen/a app/sub/build app/é.py app/private app/sub/keep.log"
    write(tmp_path, rules | dict.fromkeys(f"{names} {more}".split(), ""))
    for root in (tmp_path, tmp_path / "app"):
        assert listed(root) == git_lists(root)
    assert listed(tmp_path / "build") == ["kept"]  # asked for by name, though its repository ignores it


def test_secrets_answers_and_copies_of_the_skill_are_left_out(tmp_path):
    left_out = ".env .env.local app/.envrc .git/config app/.git skillopt.yaml .skillopt/store.db x_Optimized/b.json"
    copies = ".claude/settings.json .claude/commands/greet.md greet-workspace/grading.json dist/greet.skill"
    files = dict.fromkeys(f"{left_out} {copies}".split(), "x") | {
        "suite/evals.json": "the answers",
        "backup/old.json": "the answers",
        "plugin/renamed/SKILL.md": SKILL.replace("\n", "\r\n"),
        "plugin/renamed/evals/evals.json": "older answers",
        ".claude/skills/greet/SKILL.md": "no frontmatter",
        ".claude/skills/other/SKILL.md": "---\nname: other\n---\nname: greet\n",
        "greet/main.py": "not an answer",
    }
    root = write(tmp_path, files)
    exclude = [root / "suite/evals.json", root / "missing", root, root.parent]
    assert listed(root, exclude) == [".claude/skills/other/SKILL.md", "greet/main.py"]


def test_links_stay_links_unless_they_lead_outside(tmp_path):
    root = write(tmp_path, {"outside/secret": "x", "project/src/a": "a"}) / "project"
    links = {"relative": "src/a", "absolute": root / "src", "out": "../outside", "far": tmp_path / "outside/secret"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    bundle = pack_project(root, [], tmp_path / "bundles")
    folder = BundleCache(tmp_path / "cache").ensure(bundle.digest, bundle.archive.read_bytes)
    assert sorted(path.name for path in folder.iterdir()) == ["absolute", "relative", "src"]
    assert (folder / "absolute").resolve() == folder / "src"


def test_a_digest_depends_on_content_alone(tmp_path):
    def digest_of(name, files, mode=0o644):
        root = write(tmp_path / name, files)
        for path in root.iterdir():
            path.chmod(mode)
            os.utime(path, (len(name), len(name)))
        return pack_project(root, [], tmp_path / "bundles").digest

    files = {"a": "1", "b\udcff": "2"}
    assert digest_of("one", files) == digest_of("another", dict(reversed(files.items())), 0o664)
    others = [
        digest_of("x", files, 0o755),
        digest_of("y", files | {"a": "3"}),
        digest_of("z", {"c": "1", "b\udcff": "2"}),
    ]
    assert len({digest_of("one", files), *others}) == 4
    assert pack_files([], tmp_path) is None


@pytest.mark.parametrize("limit", ["MAX_PROJECT_BYTES", "MAX_PROJECT_FILES"])
def test_a_project_past_the_limits_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"skillopt.trial.project.{limit}", 1)
    with pytest.raises(InputError, match=r"holds more than .* \.gitignore"):
        pack_project(write(tmp_path / "project", {"a": "1", "b": "2"}), [], tmp_path / "bundles")


def test_a_bundle_is_fetched_once_and_a_failed_fetch_leaves_nothing(tmp_path):
    bundle = pack_files([File("deep/a", b"1")], tmp_path)
    fetches = []

    def fetch():
        fetches.append(1)
        if len(fetches) == 1:
            raise ConnectionError
        return memoryview(bundle.archive.read_bytes())

    def ensure(_):
        return (BundleCache(tmp_path / "cache").ensure(bundle.digest, fetch) / "deep/a").read_bytes()

    with pytest.raises(ConnectionError):
        ensure(0)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ensure, range(8))) == [b"1"] * 8
    assert len(fetches) == 2
