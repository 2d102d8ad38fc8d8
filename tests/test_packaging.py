import re
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("platform", ["manylinux.*x86_64", "manylinux.*aarch64", "macosx.*arm64"])
def test_the_pythons_allowed_are_those_that_ray_has_wheels_for(platform):
    project, lock = (tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "uv.lock"))
    allowed = SpecifierSet(project["project"]["requires-python"])
    (ray,) = (package for package in lock["package"] if package["name"] == "ray")
    built = {int(found[1]) for wheel in ray["wheels"] if (found := re.search(rf"-cp3(\d+)-{platform}", wheel["url"]))}
    assert built == {minor for minor in range(100) if f"3.{minor}" in allowed}
    assert SpecifierSet(lock["requires-python"]) == allowed
