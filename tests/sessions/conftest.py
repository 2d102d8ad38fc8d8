import pytest

from tests.support.user_files import make_skill, write


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder: a repository in a throwaway home, which is the plugin `kit` with the skill `triage`."""
    root = tmp_path.resolve() / "home" / "shop"
    (root / ".git").mkdir(parents=True)
    (root / "skills").mkdir()
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.chdir(root / "skills")
    make_skill([{"name": "first", "prompt": "Why is search slow?", "expected_findings": ["Names a cause"]}])
    monkeypatch.chdir(root)
    write(".claude-plugin/plugin.json", {"name": "kit"})
    return root
