"""Keeps the gate's summary in one comment on the pull request. It needs only the runner's own Python."""

import json
import os
from itertools import count
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

_PER_PAGE = 100
_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of over 65,536


def _call(method: str, path: str, body: str | None = None) -> Any:
    request = Request(
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues/{path}",
        data=None if body is None else json.dumps({"body": body}).encode(),
        headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GATE_TOKEN']}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def _earlier(comments: str, marker: str) -> int | None:
    """Anyone can write the marker, so the author must be a bot too."""
    for page in count(1):
        listed = _call("GET", f"{comments}?per_page={_PER_PAGE}&page={page}")
        for comment in listed:
            if (comment["user"] or {}).get("type") == "Bot" and comment["body"].startswith(marker):
                return int(comment["id"])
        if len(listed) < _PER_PAGE:
            break
    return None


def main() -> None:
    summary = Path(os.environ["GATE_RESULTS"], "summary.md").read_text("utf-8", errors="replace")
    marker = f"<!-- SkillOpt gate: {os.environ['GATE_NAME']} -->"
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    cut = "\n\n(Cut here. The run has the rest.)" if len(summary) > _MOST_CHARACTERS else ""
    body = f"{marker}\n{summary[:_MOST_CHARACTERS]}{cut}\n\n[The run and its report]({run})"
    comments = f"{os.environ['PULL_REQUEST']}/comments"
    try:
        if earlier := _earlier(comments, marker):
            _call("PATCH", f"comments/{earlier}", body)
        elif os.environ["GATE_TOUCHED"] != "false":
            _call("POST", comments, body)
    except OSError as error:  # the gate's result must not depend on a comment
        print(f"::warning title=SkillOpt::No comment was written ({error}). The job needs `pull-requests: write`.")


if __name__ == "__main__":
    main()
