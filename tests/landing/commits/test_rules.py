"""The commits that agenthome makes follow the project's rules."""

import pytest
from helpers import as_agent, brief, commit, deliver, git, need, raises, run, script, sh, write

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
    task = team.assign("ana", f"# {GOAL}.\x1b[31m\n\nA long log follows.\n" + "x" * 99_000)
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


@pytest.mark.parametrize(
    ("goal", "subject"),
    [
        ("-1 is no index", "-1 is no index"),
        ("*.pyc files are shipped", "*.pyc files are shipped"),
        ("#42: a crash", "#42: a crash"),
        ("- [ ] Añade un 购物车.", "Añade un 购物车"),
    ],
)
def test_only_markdowns_markers_are_taken_off_a_goal(team, repo, ana, goal, subject):
    deliver(team, "ana", {"a": "x"}, goal)
    team.land("ana", squash=True)
    assert message(repo).splitlines()[0] == subject


def test_a_hook_that_reads_gits_own_file_judges_our_message(team, repo, ana):
    commit(ana.worktree, {"a": "x"}, "feat: add a")
    commit(repo, {"other": "x"}, "fix: mine")
    with_hook(repo, RULES["conventional"].replace('"$1"', ".git/COMMIT_EDITMSG"))
    with raises(1, "message_refused"):
        team.land("ana", message="Bad")
    git(repo, "commit", "--allow-empty", "-m", "My refused message", status=1)
    team.land("ana", message="feat: good")
    assert (repo / ".git/COMMIT_EDITMSG").read_text() == "My refused message\n"


def test_the_projects_habits_are_followed_with_no_hook(team, repo, ana):
    for number in range(3):
        commit(repo, {"other": str(number)}, "fix: other\n\nSigned-off-by: Lead <lead@example.com>")
    task = team.assign("ana", "Add a cart.")
    commit(ana.worktree, {"a": "x"}, "test: try it")
    commit(ana.worktree, {"b": "x"}, "feat(shop)!: add it")
    team.land("ana")
    assert message(repo).splitlines() == [
        "feat(shop)!: add a cart",
        "",
        f"Task: {task.id}",
        "Signed-off-by: Lead <lead@example.com>",
    ]


def test_a_hook_may_edit_the_message_and_is_mains_own(team, repo, ana, tmp_path):
    script(repo / ".husky/commit-msg", 'echo "Change-Id: I1" >> "$1"')
    sh(repo, "git add .husky; git commit -qm hooks; git config core.hooksPath .husky")
    commit(ana.worktree, {"a": "x"})
    team.sync("ana")
    commit(ana.worktree, {".husky/commit-msg": f"#!/bin/sh\ntouch {tmp_path}/ran"})
    team.land("ana", message="Given")
    assert message(repo) == "Given\nChange-Id: I1" and not (tmp_path / "ran").exists()


def test_a_message_that_the_hook_refuses_lands_nothing(team, repo, ana):
    deliver(team, "ana", {"a": "x"}, "Add a")
    main = commit(repo, {"other": "x"})
    with_hook(repo, 'grep -q "^Magic" "$1" || { echo start with Magic; exit 1; }')
    for given in (None, "Mine"):
        with raises(1, "message_refused", "-m") as caught:
            team.land("ana", message=given)
        assert caught.value.details["output"] == "start with Magic"
    assert "failed" not in brief(ana)
    with raises(1, "message_refused"):
        team.land("ana", strategy="rebase")
    assert "reword that commit" in brief(ana) and git(repo, "rev-parse", "main") == main
    team.land("ana", strategy="squash", message="Magic word")
    assert message(repo).startswith("Magic word\n\nTask: ")


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
def test_signatures_are_verified_as_git_merge_does(team, repo, ana, tmp_path, strategy):
    need("ssh-keygen")
    for key in ("known", "unknown"):
        run(tmp_path, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    write(tmp_path, {"signers": f"* {(tmp_path / 'known.pub').read_text()}"})
    sh(repo, f"git config gpg.format ssh; git config gpg.ssh.allowedSignersFile {tmp_path}/signers")
    sh(repo, f"git config merge.verifySignatures true; git config user.signingKey {tmp_path}/known")
    commit(ana.worktree, {"a": "x"})
    main = commit(repo, {"other": "x"})
    git(repo, "config", "commit.gpgSign", "true")
    for amend in ("true", f"git commit -q --amend --no-edit -S{tmp_path}/unknown"):
        sh(ana.worktree, amend)
        git(repo, "merge", "--no-edit", "ana", status="fails")
        with raises(1, "unsigned_commit"):
            team.land("ana", strategy=strategy)
    assert git(repo, "rev-parse", "main") == main
    sh(ana.worktree, "git commit -q --amend --no-edit")
    git(repo, "config", "commit.gpgSign", "false")
    assert team.land("ana", strategy=strategy).paths == ("a",)


def test_sync_wants_a_signature_only_on_what_it_merges(team, repo, ana):
    git(repo, "config", "merge.verifySignatures", "true")
    git(ana.worktree, "merge", "main")
    assert team.sync("ana").paths == ()
    commit(repo, {"other": "x"})
    git(ana.worktree, "merge", "main", status="fails")
    with raises(1, "unsigned_commit"):
        team.sync("ana")
