"""What a skill's text and scripts rely on, as far as reading them tells."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from skillopt.core.files import File
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.shell import commands

_MOST_BYTES = 300_000  # a longer script is generated or bundled
_LANGUAGES = {
    **dict.fromkeys(("sh", "bash", "zsh", "shell"), "shell"),
    **dict.fromkeys(("py", "python", "python3"), "python"),
    **dict.fromkeys(("js", "mjs", "cjs", "javascript", "node"), "node"),
}
_INTERPRETERS = {".ps1": "pwsh", ".rb": "ruby", ".r": "Rscript", ".php": "php", ".pl": "perl"}
_TRANSCRIPTS = ("", "console", "text", "powershell", "pwsh")  # blocks that hold commands among other things
_TEST = re.compile(
    r"(?:^|/)(?:tests?/|test_|conftest)|[._]test\.|(?:^|/)(?:assets|examples?|fixtures|templates?|node_modules)/"
)
# An indented import is usually optional: in a `try`, or in a branch that few runs reach.
_PYTHON_IMPORT = re.compile(r"^(?:import +(\w+)|from +(\w+)[\w.]* +import\b)", re.MULTILINE)
_PYTHON_PROGRAM = re.compile(r"""subprocess\.\w+\(\s{0,40}\[\s{0,40}["']([a-z][\w+-]+)["']""")
_NODE_PACKAGE = r"""["']((?:@[\w.-]+/)?\w[\w.-]*)(?:/[\w./-]*)?["']"""
_NODE_REQUIRE = re.compile(rf"\brequire\({_NODE_PACKAGE}")
_NODE_IMPORT = re.compile(rf"^(?:import\b[^\n'\"]{{0,300}}|\}} from ){_NODE_PACKAGE}", re.MULTILINE)
_NODE_BUILT_IN = re.compile(
    "assert|buffer|child_process|crypto|dns|events|fs|https?2?|module|net|os|path|perf_hooks|process|querystring"
    "|readline|stream|string_decoder|timers|tls|tty|url|util|vm|worker_threads|zlib"
)
_VARIABLE_NAME = r"([A-Z][A-Z0-9_]{2,60})\b"
_VARIABLES = {
    "shell": re.compile(rf"\$\{{?{_VARIABLE_NAME}"),
    "python": re.compile(rf"""(?:environ(?:\.get\(|\[)|getenv\()["']{_VARIABLE_NAME}"""),
    "node": re.compile(rf"process\.env\.{_VARIABLE_NAME}"),
}
_SECRET = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")
_FOLDER_VARIABLE = re.compile(rf"""\$\{{?(?!(?:HOME|PWD|OLDPWD|TMPDIR)\b|SKILLOPT_){_VARIABLE_NAME}\}}?"?/""")
_CALLS_OUT = re.compile(r"\b(?:urlopen|requests\.(?:get|post|put|request)|httpx\.\w+|await fetch|https\.request)\(")
_ONLINE = re.compile(
    r"(?:curl|wget|gh|glab|npx|uvx|aws|gcloud|az|(?:pip3?|npm|pnpm|yarn|uv pip) (?:install|ci|add)"
    r"|git (?:clone|fetch|pull|push)|dotnet (?:restore|add|tool))(?= |$)"
)
# These show the owner how to install something on one system or another.
_INSTALLERS = frozenset({"sudo", "brew", "apt", "apt-get", "dnf", "yum", "apk", "pacman", "winget", "choco", "scoop"})
# A skill shows these beside the command for Linux.
_OF_OTHER_SYSTEMS = frozenset({"sw_vers", "pbcopy", "pbpaste", "open", "systeminfo", "findstr", "where", "start"})
# In running text, only a well-known name tells a command from other words in backticks.
_WELL_KNOWN = re.compile(
    r"(?:gh|glab|git|dotnet|docker|kubectl|helm|terraform|aws|gcloud|az|npm|npx|pnpm|uv|uvx|node|cargo|mvn|gradle|jq|yq"
    r"|curl|pandoc|soffice|ffmpeg) "
)


@dataclass
class Needs:
    programs: set[str] = field(default_factory=set)
    python_modules: set[str] = field(default_factory=set)
    node_modules: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    online: set[str] = field(default_factory=set)  # the commands and scripts that use the network

    def read_entry(self, text: str) -> None:
        header = read_frontmatter(text).text
        for granted in re.findall(r"Bash\(([^():*\n]{1,200})", header):
            self.read_shell(granted)
        for token in MarkdownIt().parse(text[len(header) :]):
            if token.type == "fence":
                self._read_block(token.info.strip().lower(), token.content)
            for child in token.children or ():
                if child.type == "code_inline" and _WELL_KNOWN.match(child.content):
                    self.read_shell(child.content)

    def read_reference(self, text: str) -> None:
        """Much of such a file is for rare cases or for the reader's own code, so only well-known commands count."""
        for token in MarkdownIt().parse(text):
            if token.type == "fence" and _LANGUAGES.get(token.info.strip().lower()) == "shell":
                self._read_well_known(token.content)

    def read_script(self, file: File) -> None:
        suffix = PurePosixPath(file.path).suffix.lower()
        if _TEST.search(file.path):
            return
        if suffix in _INTERPRETERS:
            self.programs.add(_INTERPRETERS[suffix])
        language = _LANGUAGES.get(suffix[1:])
        if not language or len(file.data) > _MOST_BYTES:
            return
        code = file.data.decode("utf-8-sig", "replace")
        self._read_code(language, code)
        if language == "node":
            self.programs.add("node")
            self._add_node_modules(_NODE_IMPORT.findall(code))
        if _CALLS_OUT.search(code):
            self.online.add(PurePosixPath(file.path).name)

    def read_shell(self, script: str) -> None:
        for words in commands(script):
            if words[0] not in _INSTALLERS | _OF_OTHER_SYSTEMS:
                self.programs.add(words[0])
            if found := _ONLINE.match(" ".join(words[:3])):
                self.online.add(found[0])

    def read_step(self, script: str) -> None:
        """Of a task's setup or checks. The tool that it was written for may have set a variable to some folder."""
        self.read_shell(script)
        self.variables.update(name for name in _FOLDER_VARIABLE.findall(script) if f"{name}=" not in script)

    def _read_block(self, label: str, code: str) -> None:
        if label in _TRANSCRIPTS:
            self._read_well_known(code)
        elif label in _LANGUAGES:
            self._read_code(_LANGUAGES[label], code)

    def _read_well_known(self, code: str) -> None:
        lines = (line.strip().removeprefix("$ ") for line in code.splitlines())
        for line in filter(_WELL_KNOWN.match, lines):
            self.read_shell(line.partition("|")[0])

    def _read_code(self, language: str, code: str) -> None:
        if language == "shell":
            self.read_shell(code)
        elif language == "python":
            imported = {plain or source for plain, source in _PYTHON_IMPORT.findall(code)}
            self.python_modules |= imported - sys.stdlib_module_names
            self.programs.update(_PYTHON_PROGRAM.findall(code))
        elif language == "node":  # an example that uses `import` is more often of the user's code than one to run
            self._add_node_modules(_NODE_REQUIRE.findall(code))
        unset = (name for name in set(_VARIABLES[language].findall(code)) if _SECRET.search(name))
        self.variables.update(name for name in unset if language != "shell" or f"{name}=" not in code)

    def _add_node_modules(self, names: Iterable[str]) -> None:
        self.node_modules.update(name for name in names if not _NODE_BUILT_IN.fullmatch(name))
