"""The example configs load, and the full one stays true to the code."""

from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from skillopt.config.settings import Config
from skillopt.workflows.inputs import load_inputs
from tests.support.project import make_project

CONFIGS = Path(__file__).parents[2] / "configs"


def load(name, tmp_path):
    return load_inputs(make_project(tmp_path).skill, config=CONFIGS / f"{name}.yaml").config


@pytest.mark.parametrize(("name", "policy"), [("minimal", "race"), ("classic", "classic")])
def test_an_example_loads(tmp_path, name, policy):
    assert load(name, tmp_path).search.policy == policy


def test_the_full_example_shows_every_setting_at_its_default(tmp_path):
    assert load("full", tmp_path).model_copy(update={"skill": None}) == Config()
    shown = yaml.safe_load((CONFIGS / "full.yaml").read_text())
    assert shown.keys() == Config.model_fields.keys()
    for name, section in Config():
        assert not isinstance(section, BaseModel) or shown[name].keys() == type(section).model_fields.keys()
