"""The commits that agenthome makes follow the project's rules."""

import pytest
from helpers import as_agent, commit, deliver, git, raises, run, script, write

RULES = {
    "conventional": r"""head -n 1 "$1" | grep -Eq '^(feat|fix|chore)(\(.*\))?!?: [a-z]'""",
    "ticket": """head -n 1 "$1" | grep -Eq '^AB-[0-9]+ '""",
    "ticket last": """head -n 1 "$1" | grep -Eq ' \\(AB-[0-9]+\\)$'""",
    "short": """[ "$(head -n 1 "$1" | wc -c)" -le 51 ] && ! grep -q '.\\{73\\}' "$1" """,
    "author signs": """grep -qxF "Signed-off-by: $GIT_AUTHOR_NAME <$GIT_AUTHOR_EMAIL>" "$1" """,
    "committer signs": """grep -qxF "Signed-off-by: Lead <lead@example.com>" "$1" """,
}
MESSAGES = {
    "conventional": "feat(cart): add a",
    "ticket": "AB-12 Add a",
    "ticket last": "Add a (AB-1)",
}
GOAL = "Show the total price in the cart, with tax and shipping, whenever the items in it change"


def with_hook(repo, text):
    return script(repo / ".git/hooks/commit-msg", text)


def message(repo, revision="main"):
    return git(repo, "log", "-1", "--format=%B", revision)


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
@pytest.mark.parametrize("rule", RULES)
def test_every_commit_of_ours_passes_the_hook(team, repo, ana, tmp_path, rule, strategy):
    start, own = ana.base, MESSAGES.get(rule, "Add a")
    team.assign("ana", GOAL)
    theirs = {commit(ana.worktree, {"a": "x"}, own), commit(repo, {"b": "x"})}
    hook = with_hook(repo, RULES[rule])
    team.sync("ana")
    write(ana.worktree, {"left": "x"})
    theirs.add(commit(repo, {"c": "x"}))
    team.land("ana", strategy=strategy, commit=True)
    team.revert("ana", reason="It is wrong. " * 20)
    ours = set(git(repo, "rev-list", f"{start}..ana").split()) - theirs
    assert len(ours) == {"merge": 5, "rebase": 4, "squash": 3}[strategy]
    for made in ours:
        write(tmp_path, {"message": message(repo, made) + "\n"})
        name, email = git(repo, "log", "-1", "--format=%an %ae", made).split()
        author = (f"GIT_AUTHOR_NAME={name}", f"GIT_AUTHOR_EMAIL={email}")
        run(repo, "env", *author, hook, tmp_path / "message")


def test_an_agents_own_sign_off_names_the_author_too(team, repo, ana):
    with_hook(repo, RULES["author signs"])
    as_agent(team, "ana", "git commit --allow-empty -m Unsigned", status="fails")
    as_agent(team, "ana", "git commit --allow-empty -sm One")
    assert set(message(repo, "ana").splitlines()[2:]) == {
        "Signed-off-by: Lead <lead@example.com>",
        "Signed-off-by: ana <ana@agenthome.invalid>",
    }
    git(ana.worktree, "commit", "--allow-empty", "-sm", "Mine")
    assert message(repo, "ana") == "Mine\n\nSigned-off-by: Lead <lead@example.com>"


def test_a_message_says_what_the_work_was_for(team, repo, ana):
    task = team.assign("ana", f"# {GOAL}.\x1b[31m\n\nA long log follows.\n" + "x" * 100_000)
    as_agent(team, "ana", "echo > a; git add a; git commit -qm 'Add a' -m 'For a reason.'")
    commit(ana.worktree, {"b": "x"}, "Add b")
    team.land("ana", strategy="squash")
    assert message(repo).split("\n\n") == [
        "Show the total price in the cart, with tax and shipping, whenever the…",
        "Show the total price in the cart, with tax and shipping, whenever the\n"
        "items in it change.\\x1b[31m",
        "Add a",
        "For a reason.",
        "Add b",
        f"Task: {task.id}\nCo-authored-by: Lead <lead@example.com>",
    ]
    assert git(repo, "log", "-1", "--format=%an, %cn") == "ana, Lead"


def test_a_secret_in_a_goal_reaches_no_message(team, repo, ana, monkeypatch):
    secret = "sk-ant-api03-" + "Zq8Xk2" * 15
    deliver(team, "ana", {"a": "x"}, f"Use {secret} to log in")
    monkeypatch.setenv("MY_API_TOKEN", secret)
    team.land("ana", strategy="squash")
    team.revert("ana", reason=f"{secret} has expired")
    assert "zq8xk2" not in git(repo, "log", "--format=%B", "ana").lower()


def test_a_hook_that_takes_no_guess_leaves_nobody_stuck(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    team.land("ana")
    with_hook(repo, 'grep -q "^Magic" "$1"')
    team.revert("ana", message="Magic revert")
    commit(repo, {"other": "x"})
    with raises(1, "message_refused", "git merge main -m"):
        team.sync("ana")
    assert team.land("ana", strategy="squash", message="Magic fix").paths == ("a",)
