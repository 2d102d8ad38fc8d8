"""A real run whose reflection model fails in one way after another."""

import pytest

from skillopt.demo.server import ModelServer, Step
from tests.support.project import make_project, role, script


@pytest.mark.slow
def test_a_401_stops_the_run_and_cut_off_or_refused_replies_pay_for_no_trial(tmp_path):
    def reflecting(reply):
        return lambda request: reply(request) if role(request) == "reflection" else script(request)

    def unusable(request):
        first_slot = "loses the most" in request.text
        return Step('{"diagnosis": "The clo', stop="max_tokens") if first_slot else Step("No.", stop="refusal")

    with ModelServer(reflecting(lambda _: Step("key revoked", status=401))) as server:
        project = make_project(tmp_path, server, settings={"search": {"width": 2}, "skillopt": {"max_iterations": 1}})
        stopped = project.run("skillopt-run", expect=3)
        assert "credentials" in stopped.stderr and "key revoked" in stopped.stderr
        assert "Traceback" not in stopped.stderr and not project.out.exists()

        server.script = reflecting(unusable)
        server.requests.clear()
        result = project.json("skillopt-run")
    assert set(map(role, server.requests)) == {"reflection"}
    assert result["trials"]["executed"] == 0
    assert result["finalist"] == result["original"]
    assert result["costs"]["reflection"] > 0
    assert sorted("cut off" in each["detail"] for each in result["hypotheses"]) == [False, True]
