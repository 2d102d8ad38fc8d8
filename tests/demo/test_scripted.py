"""The example and the scripted model, without a farm."""

import re
import socket
import subprocess
import sys
from urllib.request import Request, urlopen

from skillopt.demo.example import CONFIG_NAME, write_example
from skillopt.workflows.inputs import load_inputs


def test_the_example_loads_cleanly_and_its_logs_hold_what_its_tasks_expect(tmp_path):
    write_example(tmp_path)
    inputs = load_inputs(config=tmp_path / CONFIG_NAME)
    assert inputs.warnings == ()
    assert [file.path for file in inputs.artifact.files] == ["references/diagnosis.md", "references/services.md"]
    incidents = [task for task in inputs.tasks if not task.is_trigger_case]
    assert len(incidents) == 20 < len(inputs.tasks)
    for task in incidents:
        lines = sorted(line for file in task.files for line in file.data.decode().splitlines())
        time, _, service = next(line for line in lines if " ERROR " in line).split()[:3]
        cause, start, change, _ = task.expected_findings
        assert service in cause and time[11:16] in start
        blamed = [line.split()[1] for line in lines if re.search(rf"chg-[1-8]\d+ {service}", line)]
        assert re.findall(r"chg-\d+", change) == blamed


def test_writing_the_example_again_keeps_the_users_changes(tmp_path):
    skill = write_example(tmp_path) / "SKILL.md"
    skill.write_text("mine")
    write_example(tmp_path)
    assert skill.read_text() == "mine"


def test_the_model_can_be_served_alone():
    with subprocess.Popen([sys.executable, "-m", "skillopt.demo.serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if "ANTHROPIC_BASE_URL" in line).strip().partition("=")[2]
            question = b'{"model": "any", "messages": [{"role": "user", "content": "Hello there"}]}'
            with urlopen(Request(f"{url}/v1/messages", question)) as reply:
                assert b"A scripted answer" in reply.read()
        finally:
            server.terminate()


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "skillopt.demo.serve", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Choose another --port" in done.stderr
