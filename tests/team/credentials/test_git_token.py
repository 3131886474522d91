import pytest
from helpers import (
    as_agent,
    git,
    slow_except,
)


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize(
    "url",
    slow_except(
        ["https://git.invalid/o/r.git", "https://git.invalid/o", "https://*.invalid/o"],
        "https://git.invalid/o",
    ),
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_leads_http_header_is_never_sent_with_an_agents_token(
    team, repo, ana, scope, url, when
):
    git(repo, "remote", "add", "origin", "https://git.invalid/o/r.git")
    for step in ("before", "token", "after"):
        if step == when:
            git(repo, "config", scope, f"http.{url}.extraHeader", "Authorization: the-leads")
        if step == "token":
            team.set_secret("ana", "GIT_TOKEN", "made-up")
    asked = "git config --get-urlmatch http.extraHeader https://git.invalid/o/r.git"
    assert as_agent(team, "ana", asked).stdout == "\n"
