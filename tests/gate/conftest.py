import pytest

from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.gate.plan import Choices, plan_gate
from tests.support.repository import make_repository


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = make_repository(tmp_path / "desk")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def plan(repository, tmp_path_factory):
    """Plans the gate for the repository as it is by then."""

    def planned(*paths, base="main", config=None, overrides=(), cases=(), skip_broken=False):
        choices = Choices(paths, config, overrides, repository.store, cases, skip_broken, ())
        return plan_gate(ChangeSet.since(base, tmp_path_factory.mktemp("scratch"), ()), choices)

    return planned
