"""A submitted run loses a node, a link or its driver, and still ends as an unbroken run on one machine does."""

import pytest

from tests.support.cluster import VOLUME, raised_cluster
from tests.support.faults import assert_counted_once, finish, is_last_turn, twin_of_finished_run, untidy_script
from tests.support.project import role

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with raised_cluster() as cluster:
        yield cluster


@pytest.fixture
def project(tmp_path):
    return twin_of_finished_run(tmp_path, farm={"slots": 4})


def test_a_stopped_job_resumes_when_it_is_submitted_again(cluster, project, finished_run):
    command = ["skillopt-run", "--store", "stopped"]
    with cluster.model(untidy_script()) as server:
        # By the first reflection, the baseline is in the store.
        server.hold = lambda request, _: is_last_turn(request) and "reflection" in map(role, server.requests)
        job = cluster.submit(project, "first", *command)
        server.await_held(1, job)
        cluster.run(project, "ray", "job", "stop", "first")
        job.communicate()
        cluster.assert_no_orphan()
        assert "submit it again" in cluster.run(project, "skillopt", "fetch", "first", expect=2)

        finished_before = len(server.final_answers())
        server.release()
        (project.root / "notes.txt").write_text("An edited upload gets a new working directory.")
        log = finish(cluster.submit(project, "second", *command))
    assert f"the store is {VOLUME}/stopped" in log
    cluster.run(project, "skillopt", "fetch", "second")
    assert_counted_once(project, finished_run)
    assert project.benchmark()["trials"]["reused"] == finished_before > 0
    assert set(server.final_answers().values()) == {1}
    cluster.assert_no_orphan()


@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_the_trials_of_a_lost_node_run_elsewhere(cluster, project, finished_run, fault):
    with cluster.model(untidy_script()) as server:
        senders = []

        def on_the_first_busy_node(request, sender):
            if is_last_turn(request) and not senders:
                senders.append(sender)
            return is_last_turn(request) and sender == senders[0]

        server.hold = on_the_first_busy_node
        job = cluster.submit(project, fault, "skillopt-run", "--store", fault)
        lost = server.await_held(1, job)
        victim = cluster.node_at(senders[0])
        cluster.operate(fault, victim)
        finish(job)
    if fault == "cut":
        cluster.operate("mend", victim)  # or Ray takes minutes to end the node's processes
    cluster.run(project, "skillopt", "fetch", fault)
    assert_counted_once(project, finished_run)
    assert {request.session_id for request in lost} <= set(server.final_answers())
    cluster.assert_no_orphan()
    cluster.operate("add", f"after{fault}")
