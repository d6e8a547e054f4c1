"""Keep one comment on the pull request up to date with the Action's report."""

import hashlib
import itertools
import json
import os
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

API = os.environ["GITHUB_API_URL"]
ISSUES = f"{API}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
COMMENTS = f"{ISSUES}/{os.environ['PULL_REQUEST']}/comments"
NO_REPORT = (
    "<!-- setonce check -->\n## ❌ setonce check\n\n"
    "The check could not run. See the log for details.\n"
)


def ask(url: str, method: str = "GET", body: str | None = None) -> Any:
    data = None if body is None else json.dumps({"body": body}).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['TOKEN']}")
    with urllib.request.urlopen(request, timeout=30) as answer:
        return json.load(answer)


def own_login() -> str | None:
    """Return the token's user, or None for a workflow or app token, which cannot look that up."""
    try:
        return str(ask(f"{API}/user")["login"])
    except urllib.error.HTTPError:
        return None


def earlier_comment(mark: str) -> int | None:
    """Find our earlier comment. Anyone can copy the marker, so the author must match too."""
    login = own_login()
    for page in itertools.count(1):
        if not (comments := ask(f"{COMMENTS}?per_page=100&page={page}")):
            break
        for comment in comments:
            author = comment["user"] or {}
            is_ours = author.get("login") == login if login else author.get("type") == "Bot"
            if is_ours and comment["body"].rstrip().endswith(mark):
                return int(comment["id"])
    return None


def main() -> None:
    # Each job of a matrix has different arguments, and so gets its own comment.
    names = "GITHUB_WORKFLOW", "GITHUB_JOB", "INPUT_PATHS", "INPUT_ARGS"
    job = hashlib.sha256(json.dumps([os.environ[name] for name in names]).encode()).hexdigest()
    mark = f"<!-- setonce job {job[:16]} -->"
    file = os.environ["REPORT"]
    body = f"{Path(file).read_text(encoding='utf-8') if file else NO_REPORT}\n{mark}"
    try:
        if number := earlier_comment(mark):
            ask(f"{ISSUES}/comments/{number}", "PATCH", body)
        else:
            ask(COMMENTS, "POST", body)
    except OSError as error:
        print(
            f"::warning title=setonce::The comment was not posted ({error}). It needs "
            "pull-requests: write, which a pull request from a fork does not get."
        )


if __name__ == "__main__":
    main()
