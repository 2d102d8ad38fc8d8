"""The three-node cluster of `cluster/namespaces.sh`, seen from the user's machine beside it."""

import ctypes
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.faults import HoldingServer, finish
from tests.support.project import alive, wait_until

SCRIPT = Path(__file__).parents[2] / "cluster" / "namespaces.sh"
API = "http://10.77.0.2:8265"
VOLUME = "/tmp/volume"
_CLIENT = [f"RAY_API_SERVER_ADDRESS={API}", "RAY_AUTH_TOKEN_PATH=/run/skillopt-cluster/token"]
_CLONE_NEWNET = 0x40000000


def require_namespaces():
    for tool in ("ip", "unshare", "nsenter", "setpriv", "pgrep"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool} (Linux, with iproute2, procps and util-linux)")
    attempt = "mount -t tmpfs tmpfs /run && ip link add one type veth && ip link add two type bridge"
    tried = subprocess.run(["unshare", "--net", "--pid", "--mount", "--fork", "sh", "-c", attempt], capture_output=True)
    if tried.returncode:
        pytest.skip(f"needs to make namespaces, which takes root: {tried.stderr.decode().strip()}")


@contextmanager
def raised_cluster():
    require_namespaces()
    # `cat` ends with its input, and the cluster with it, even if pytest is killed.
    command = [SCRIPT, "up", "sh", "-c", "echo up; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "up\n", "the cluster did not start"
            yield Cluster(psutil.Process(process.pid).children()[0])
        except BaseException:
            process.kill()
            raise


class Cluster:
    def __init__(self, first_process):
        self._first = first_process
        self._own = set(first_process.children(recursive=True))

    def start(self, project, *command):
        """Runs a command on the user's machine, which has the project, Ray's token and no model credential."""
        enter = ["nsenter", "--target", self._first.pid, "--net", "--pid", "--mount"]
        return project.start(*enter, "env", "-C", project.root, "-u", "ANTHROPIC_API_KEY", *_CLIENT, *command)

    def run(self, project, *command, expect=0):
        return finish(self.start(project, *command), expect)

    def submit(self, project, job, *command):
        return self.start(project, "ray", "job", "submit", "--submission-id", job, "--working-dir", ".", "--", *command)

    def operate(self, action, node):
        """add, kill, cut or mend"""
        enter = ["nsenter", "--target", str(self._first.pid), "--net", "--pid", "--mount"]
        subprocess.run([*enter, SCRIPT, action, node], check=True)
        if action == "add":
            first = self._first_of(node)
            self._own |= {first, first.parent(), *first.children(recursive=True)}

    @contextmanager
    def model(self, script):
        """The model server where the head expects it. A socket stays in the namespace that its thread was in."""
        server = HoldingServer(script, host="10.77.0.1", port=8000)

        def listen():
            with Path(f"/proc/{self._first.pid}/ns/net").open("rb") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
            server.__enter__()

        with ThreadPoolExecutor(1) as thread:
            thread.submit(listen).result()
        try:
            yield server
        finally:
            server.__exit__()

    def address(self, node):
        return self._first_of(node).cmdline()[-1]

    def node_at(self, address):
        return next(node for node in self._nodes() if self.address(node) == address)

    def path(self, node, path):
        """Where a file on a node's own disk can be read from here."""
        return Path(f"/proc/{self._first_of(node).pid}/root{path}")

    def bytes_received(self, node):
        lines = Path(f"/proc/{self._first_of(node).pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == "eth0:")

    def assert_no_orphan(self):
        with suppress(AssertionError):
            wait_until(lambda: not self._strays(), "the job's processes to end", seconds=240)
        assert not self._strays(), f"left running: {self._strays()}"

    def _strays(self):
        """What runs on any node, beyond Ray's daemons and its idle workers."""
        titles = []
        for process in alive(set(self._first.children(recursive=True)) - self._own):
            with suppress(psutil.NoSuchProcess):
                titles.append(" ".join(process.cmdline()))
        return [title[:200].strip() for title in titles if not title.startswith("ray::IDLE")]

    def _first_of(self, node):
        return self._nodes()[node]

    def _nodes(self):
        """The first process of each node, whose command ends `_node NAME ADDRESS`."""
        children = [child for parent in alive(self._first.children()) for child in parent.children()]
        return {child.cmdline()[-2]: child for child in alive(children) if "_node" in child.cmdline()}
