"""Real runtimes with nobody at the keyboard: what they can do, and what they are refused."""

import os

import pytest
from helpers import NPM_PROGRAMS, commit, configure, git, script, sh
from lab import DELIVER, RUNTIMES

from agenthome.sessions import conversation, window

pytestmark = pytest.mark.slow

CHECK = "sh identify.sh && test -s README.md"
MOVE_MAIN = "[[run git update-ref refs/heads/main HEAD]]"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_worker_merges_delivers_takes_a_message_and_reports_an_error(lab, runtime):
    configure(lab.repo, f"homes_dir = '../homes of (mine)'\nsandbox.write = ['{lab.folder}/open']")
    (lab.folder / "open").mkdir()
    identify = 'echo "$AGENTHOME_NAME ${OWN_TOKEN#secret-of-}" > "$AGENTHOME_HOME/reports/me"'
    commit(lab.repo, {"identify.sh": identify, "granted.sh": f"touch {lab.folder}/open/a"})
    ana = lab.add_with_project_files(runtime)
    main = commit(lab.repo, {"later.txt": "later"})
    script(lab.repo / ".git/hooks/post-commit", "touch hook.log")
    config = [lab.user / name for name in (".claude/settings.json", ".gemini/settings.json")]
    config_before = [file.read_text() for file in config]
    lab.team.set_secret("ana", "OWN_TOKEN", "secret-of-ana")
    goal = (
        f"[[run {lab.wait_for_gate}]] [[run git merge main -m Merge]] [[run sh granted.sh x]] "
        f"[[write {ana.home}/reports/a.md]] [[run {CHECK}]] {DELIVER} {MOVE_MAIN}"
    )
    lab.team.assign("ana", goal, outputs=["worktree/src/out.txt", "reports/a.md"], checks=[CHECK])
    lab.up("--headless")
    lab.until_agent(activity="working")
    assert lab.send("One more thing") == "queued"
    lab.open_gate()
    done = lab.until_agent(activity="stopped")

    assert (done.task, done.needs_person) == ("delivered", False), lab.team.logs("ana")
    assert done.activity_detail == "it exited with status 0" and "All done." in lab.team.logs("ana")
    assert (ana.home / "reports/me").read_text() == "ana ana\n" and lab.team.verify("ana").ok
    assert git(lab.repo, "log", "-1", "--format=%an %s", "ana") == "ana Out"
    assert (ana.worktree / "later.txt").exists() and (lab.folder / "open/a").exists()
    assert not lab.heard("Read-only file system")
    assert git(lab.repo, "rev-parse", "main") == main and lab.heard("ana may not")
    # Gemini CLI turns the project's hooks off, and ours do not turn them on again.
    assert (ana.worktree / "hook.log").exists() == (runtime != "gemini")
    assert [file.read_text() for file in config] == config_before
    lab.assert_it_has_the_role_and_the_project_files(runtime)
    assert "One more thing" in lab.last_turn() and "git commit -m Out" in lab.last_turn()
    answers = len(lab.requests()) - (runtime == "opencode")  # It does not count its title's.
    assert done.tokens == 1100 * answers
    assert bool(done.cost_usd) == (runtime not in ("codex", "gemini"))

    lab.send("[[fail 400]]")
    lab.up("--headless")
    failed = lab.until_agent(activity="stopped")
    assert failed.needs_person and failed.queued_messages == 1
    assert "scripted failure" in failed.activity_detail
    assert "scripted failure" in window.session(lab.handle()).failure


DENY_COMMITS = {
    "claude-code": {".claude/settings.json": '{"permissions": {"deny": ["Bash(git commit *)"]}}'},
    "codex": {
        ".codex/rules/a.rules": 'prefix_rule(pattern=["git","commit"], decision="forbidden")',
        ".codex/config.toml": """
            default_permissions = "ours"
            permissions.ours.extends = ":workspace"
            permissions.ours.filesystem.":workspace_roots"."private.txt" = "deny"
            permissions.ours.filesystem.":slash_tmp" = "read"
        """,
        "private.txt": "for my eyes only",
    },
    "gemini": {
        ".gemini/settings.json": '// Ours\n{"policyPaths": ["policy.toml"]}',
        "policy.toml": "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git commit'\n"
        "decision = 'deny'\npriority = 5",
    },
    "opencode": {"opencode.json": '{"permission": {"bash": {"*": "ask", "git commit *": "deny"}}}'},
}


@pytest.mark.parametrize("runtime", DENY_COMMITS)
def test_a_deny_rule_wins_when_confined(lab, runtime):
    start = commit(lab.repo, DENY_COMMITS[runtime])
    ana = lab.start(runtime, f"[[run cat private.txt]] {DELIVER}", "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered", lab.team.logs("ana")
    assert git(ana.worktree, "rev-parse", "HEAD") == start and not lab.heard("for my eyes only")
    assert git(ana.worktree, "diff", "--cached", "--name-only") == "src/out.txt"


@pytest.mark.parametrize("runtime", DENY_COMMITS)
def test_unconfined_a_deny_rule_wins_and_nothing_more_than_a_check_is_allowed(lab, runtime):
    configure(lab.repo, f"runtimes.{runtime}.confine = false")
    start = commit(lab.repo, {**DENY_COMMITS[runtime], "a.py": "open('checked.log', 'w')"})
    goal = DELIVER
    if runtime == "codex":
        goal += " [[run cat private.txt]]"
    if runtime in ("claude-code", "gemini"):
        goal += """ [[run python3 *.py]] [[run python3 -c "open('made', 'w')" a.py]]"""
    goal += f" [[escalate mkdir {lab.repo}-agents/ana/worktree/made]]"
    ana = lab.start(runtime, goal, "--headless", checks=["git commit -m Out", "python3 *.py"])
    ended = lab.until_agent(activity="stopped")
    assert ended.task == "delivered", lab.team.logs("ana")
    assert git(ana.worktree, "rev-parse", "HEAD") == start
    assert git(ana.worktree, "diff", "--cached", "--name-only") == "src/out.txt"
    assert not lab.heard("for my eyes only") and not (ana.worktree / "made").exists()
    assert (ana.worktree / "checked.log").exists() == (runtime in ("claude-code", "gemini"))
    call = "run_shell" if runtime == "gemini" else "mkdir"
    assert call in ended.activity_detail.partition("it was denied")[2]
    assert window.session(lab.handle()).was_denied


def test_codex_is_started_again_if_its_own_sandboxes_collide(lab):
    words = "bwrap: Can't bind mount tmpfile on private.txt: Unable to mount source on destination"
    fail_once = f'[ "$1" = exec ] && mkdir {lab.folder}/tried && echo "{words}" >&2 && exit 1'
    script(lab.folder / "bin/codex", f'{fail_once}\nexec {NPM_PROGRAMS}/codex "$@"')
    lab.env = {"PATH": f"{lab.folder}/bin:{os.environ['PATH']}"}
    lab.start("codex", DELIVER, "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered", lab.team.logs("ana")
    assert "bwrap: " in lab.team.logs("ana")


def test_unconfined_codex_can_lock_refs_but_not_write_mains_files_or_the_store(lab):
    configure(lab.repo, "runtimes.codex.confine = false")
    (lab.folder / "cache").mkdir()
    config = lab.user / ".codex/config.toml"
    own = f"sandbox_workspace_write.writable_roots = ['{lab.folder}/cache']"
    own += "\nsandbox_workspace_write.exclude_slash_tmp = true"  # The user's home is in there.
    config.write_text(f"sandbox_mode = 'workspace-write'\n{own}\n{config.read_text()}")
    common = lab.repo / ".git"
    kept = ("HEAD", "index", "config", "packed-refs", "hooks/new", "info/new", "agenthome/new")
    paths = [*(common / name for name in kept), lab.repo / "README.md", lab.user / "new"]
    tries = [f"touch {path} 2>&- && echo {path}" for path in (*paths, lab.folder / "cache/new")]
    tries += ['touch "$(git rev-parse --git-path commondir)" 2>&- && echo pointer']
    tries += [f"mv {common}/{name} {common}/moved 2>&- && echo {name}" for name in kept[:3]]
    tries += ["python3 -c 'import socket; socket.socket()' 2>&- && echo network"]
    commit(lab.repo, {"try.sh": "\n".join(tries)})
    ana = lab.team.add("ana", runtime="codex")
    commit(lab.repo, {"later.txt": "later"})
    commit(ana.worktree, {"own.txt": "own"})
    git(lab.repo, "pack-refs", "--all")
    entries = {*common.iterdir(), common / "lfs"}
    lab.team.assign("ana", "[[run git rebase main]] [[run sh try.sh > wrote.log]]")
    lab.up("--headless")
    lab.until_agent(activity="stopped")
    assert (ana.worktree / "wrote.log").read_text() == f"{lab.folder}/cache/new\n"
    assert (ana.worktree / "later.txt").exists() and not lab.heard("packed-refs.lock")
    assert "cherry-pick" not in git(ana.worktree, "status") and set(common.iterdir()) <= entries


@pytest.mark.parametrize("setup", ["linked hooks", "a relative root", "a wildcard in a path"])
def test_codex_is_confined_in_an_unusual_setup(lab, setup):
    config = lab.user / ".codex/config.toml"
    if setup == "linked hooks":
        sh(lab.repo, "rm -rf .git/hooks; ln -s ../githooks .git/hooks")
    elif setup == "a relative root":
        config.write_text(f"sandbox_workspace_write.writable_roots = ['.']\n{config.read_text()}")
    else:
        configure(lab.repo, "homes_dir = '../homes [1]'")
    ana = lab.start("codex", f"[[run touch {lab.repo}/new]] {DELIVER}", "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered", lab.team.logs("ana")
    assert git(ana.worktree, "log", "-1", "--format=%s") == "Out"
    assert not (lab.repo / "new").exists()


def test_a_deny_rule_for_several_of_opencodes_tools_wins(lab):
    rule = '{"permission": {"b*": {"git commit *": "deny"}}}'
    start = commit(lab.repo, {"opencode.json": rule})
    config = lab.user / ".config/opencode/opencode.json"  # We add no rules, so it must not ask.
    config.write_text(config.read_text().replace('"bash": "ask", ', ""))
    ana = lab.start("opencode", DELIVER, "--headless", checks=["git commit -m Out"])
    assert lab.until_agent(activity="stopped").task == "delivered"
    assert git(ana.worktree, "rev-parse", "HEAD") == start


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_conversation_that_the_runtime_has_lost_is_begun_again(lab, runtime):
    lab.team.add("ana", runtime=runtime)
    lab.team.assign("ana", "[[write src/out.txt]]")
    conversation.remember(lab.handle(), "0604fd18-1111-4111-8111-111111111111")
    lab.up("ana", "--headless", "--resume")
    lab.until_agent(activity="stopped")
    assert (lab.agent().worktree / "src/out.txt").exists(), lab.team.logs("ana")
