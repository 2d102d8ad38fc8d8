import pytest

from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.output import choose_out_dir
from tests.support.project import make_project


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("work", "work/greeter_Optimized"),
        (".claude/skills", "store/out/greeter_Optimized"),
        ("plugin/skills", "store/out/greeter_Optimized"),
    ],
)
def test_the_output_never_lands_where_it_would_load_as_a_second_skill(tmp_path, folder, expected):
    (tmp_path / "plugin/.claude-plugin").mkdir(parents=True)
    inputs = load_inputs(make_project(tmp_path / folder).skill)
    out, reason = choose_out_dir(inputs.target, inputs.source, inputs.config, (), None, tmp_path / "store")
    assert out == tmp_path / expected
    assert bool(reason) == (folder != "work")
