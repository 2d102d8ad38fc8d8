"""A git repository with a plugin of skills, and a scripted model that does what their files say."""

import json
import re
import subprocess

import yaml

from skillopt.demo.server import Step
from tests.support.model import grades
from tests.support.project import Project, answer_probe, has_sandbox, role, served_by

PLUGIN = "plugins/desk"
SHARED = f"{PLUGIN}/shared/closing.md"
RULES = "- Always say: thank you\n- Always say: order number\n"


def skill_text(name, *, shared=False, topic=None):
    link = "Then read ../../shared/closing.md.\n" * shared
    return (
        f"---\nname: {name}\ndescription: Answers letters. Use for {topic or name}.\n---\n\n"
        f"Read references/rules.md before you answer.\n{link}"
    )


def case(name, skill, *words, judged=False):
    criteria = (
        {"expected_findings": [f"Says {each}" for each in words]}
        if judged
        else {"checks": [{"type": "contains", "value": each} for each in words]}
    )
    return {"name": name, "prompt": f"Write the {name} letter about {skill}.", **criteria}


class Repository(Project):
    def git(self, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *who, *arguments], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def folder(self, skill):
        return self.root / PLUGIN / "skills" / skill

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def add_skill(self, name, *, shared=False, judged=False):
        self.write(self.folder(name) / "SKILL.md", skill_text(name, shared=shared))
        self.write(self.folder(name) / "references/rules.md", RULES)
        first = case("first", name, "thank you", *["kind regards"] * shared, judged=judged)
        self.set_cases(name, first, case("second", name, "order number", judged=judged))

    def set_cases(self, skill, *cases):
        self.write(f"evals/{skill}/evals.json", json.dumps({"skill_name": skill, "evals": cases}, indent=1))

    def cases(self, skill):
        return json.loads((self.root / f"evals/{skill}/evals.json").read_text())["evals"]

    def break_rule(self, skill):
        self.replace(self.folder(skill) / "references/rules.md", "order number", "nothing else")

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)

    def settle(self):
        """Makes what is there the base of a new change."""
        self.commit()
        self.git("branch", "--force", "main")


def make_repository(root, server=None, *, skills=3, judged=False, own_ray=False):
    """On the branch `change`, which is level with `main`. The first two skills use a shared file."""
    root.mkdir(parents=True, exist_ok=True)
    repository = Repository(root, served_by(server, own_ray=own_ray) if server else {})
    repository.git("init", "--quiet", "--initial-branch", "change")
    repository.write(f"{PLUGIN}/.claude-plugin/plugin.json", '{"name": "desk", "version": "1.0.0"}')
    repository.write(SHARED, "- Always say: kind regards\n")
    repository.write("README.md", "Skills for the desk.\n")
    for number in range(skills):
        repository.add_skill(f"topic{number:02}", shared=number < 2, judged=judged)
    config = {
        "farm": {"slots": 4},
        "mlflow": {"tracking_uri": "none"},
        "runner": {"sandbox": "auto" if has_sandbox() else "none"},
        **({} if judged else {"judge": {"model": "none"}}),
    }
    repository.write("skillopt.yaml", yaml.safe_dump(config))
    repository.settle()
    return repository


def script(request):
    return {"agent": agent, "judge": judge, "probe": answer_probe}[role(request)](request)


def agent(request):
    """Loads the last listed skill that is for the prompt's topic, reads its files, and says what they ask."""
    topic = re.search(r"letter about (\S+)\.", request.text)[1]
    loaded = re.search(r"Base directory for this skill: (.*?)\n(.*)", request.text, re.DOTALL)
    if not loaded:
        fitting = re.findall(rf"^- (\S+): Answers letters\. Use for .*\b{topic}\b", request.system + request.text, re.M)
        return Step(tool="Skill", input={"skill": max(fitting)}) if fitting and not request.turn else "No idea."
    read = [call.output for call in request.tool_calls if call.name == "Read"]
    files = re.findall(r"ead (\S+\.md)", loaded[2].partition("<system-reminder>")[0])[:2]
    if len(read) < len(files):
        return Step(tool="Read", input={"file_path": f"{loaded[1]}/{files[len(read)]}"})
    return ". ".join(re.findall(r"Always say: (.*)", "\n".join(read))) or "Nothing to say."


def judge(request):
    answer = request.text.rpartition('what="final answer">')[2]
    wanted = re.findall(r'what="expected finding \d+">\s*Says ([^<\n]+)', request.text)
    return grades(*(words in answer for words in wanted))
