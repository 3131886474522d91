"""Real runtimes deliver with no key pressed."""

import json

import pytest
from helpers import commit, configure, git, need, script
from lab import DELIVER, RUNTIMES

pytestmark = pytest.mark.slow

MODES = pytest.mark.parametrize("flags", [(), ("--headless",)], ids=["interactive", "headless"])
CHECK = "sh identify.sh && test -s README.md"


def skill(name):
    return f"---\nname: {name}\ndescription: Use it for {name}.\n---\nText.\n"


@MODES
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_two_agents_deliver_each_as_itself(lab, runtime, flags):
    identify = 'echo "$AGENTHOME_NAME ${OWN_TOKEN#secret-of-}" > "$AGENTHOME_HOME/reports/me"'
    commit(lab.repo, {"identify.sh": identify})
    config = [lab.user / name for name in (".claude/settings.json", ".gemini/settings.json")]
    before = [file.read_text() for file in config]
    team = lab.team.add_many([f"ana={runtime}", f"bob={runtime}"])
    for agent in team:
        lab.team.set_secret(agent.name, "OWN_TOKEN", f"secret-of-{agent.name}")
        goal = f"[[write {agent.home}/reports/a.md]] [[run {CHECK}]] {DELIVER}"
        outputs = ["worktree/src/out.txt", "reports/a.md"]
        lab.team.assign(agent.name, goal, outputs=outputs, checks=[CHECK])
    lab.cli("team", "up", *flags)
    for agent in team:
        name = agent.name
        done = lab.until_agent(name, task="delivered", activity="stopped" if flags else "idle")
        assert (agent.home / "reports/me").read_text() == f"{name} {name}\n"
        assert git(lab.repo, "log", "-1", "--format=%an %s", name) == f"{name} Out"
        assert lab.team.verify(name).ok and not done.needs_person
        assert "All done." in lab.team.logs(name)
        if flags:
            assert done.tokens >= 8 * 1100 and done.activity_detail == "it exited with status 0"
            assert bool(done.cost_usd) == (runtime not in ("codex", "gemini"))
    assert [file.read_text() for file in config] == before


@pytest.mark.parametrize("homes", ["agents/instances", "../homes of (mine)"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_model_gets_the_role_and_the_project_as_the_worktree_has_it(lab, runtime, homes):
    configure(lab.repo, f"homes_dir = '{homes}'")
    instructions = "GEMINI.md" if runtime == "gemini" else "AGENTS.md"
    skills = ".claude/skills" if runtime == "claude-code" else ".agents/skills"
    commit(lab.repo, {instructions: "The rule on main."})
    ana = lab.team.add("ana", runtime=runtime)
    commit(
        ana.worktree,
        {instructions: "The rule on the branch.", f"{skills}/tidy/SKILL.md": skill("tidy")},
    )
    lab.start(runtime, DELIVER)
    lab.until_agent(task="delivered")
    request = lab.last_turn()
    assert request.count("You implement one task at a time") == 1
    assert "The rule on the branch." in request and "catch-up" in request and "tidy" in request
    assert "The rule on main." not in request


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_the_projects_mcp_servers_start(lab, runtime):
    ana = lab.team.add("ana", runtime=runtime)
    server = {"command": "touch", "args": [str(lab.folder / "started")]}
    project = {
        ".mcp.json": json.dumps({"mcpServers": {"probe": server}}),
        ".claude/settings.json": json.dumps({"enabledMcpjsonServers": ["probe"]}),
        ".codex/config.toml": f"[mcp_servers.probe]\ncommand = 'touch'\nargs = {server['args']}\n",
    }
    commit(ana.worktree, project)
    lab.start(runtime, DELIVER)
    lab.until_agent(task="delivered")
    assert (lab.folder / "started").exists()


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "gemini", "opencode"])
def test_a_worker_merges_main_and_runs_allowed_commands(lab, runtime):
    configure(lab.repo, "allow_commands = ['sh granted.sh *']")
    commit(lab.repo, {"granted.sh": f"touch {lab.folder}/granted"})
    ana = lab.team.add("ana", runtime=runtime)
    commit(ana.worktree, {"own.txt": "own"})
    commit(lab.repo, {"later.txt": "later"})
    lab.start(
        runtime, f"[[run git merge main -m Merge]] [[run sh granted.sh x]] {DELIVER}", "--headless"
    )
    assert lab.until_agent(activity="stopped").task == "delivered"
    assert (ana.worktree / "later.txt").exists() and (lab.folder / "granted").exists()
    assert not lab.heard("Read-only file system")


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "gemini", "opencode"])
def test_a_coordinator_staffs_and_lands_but_must_ask_to_exec(lab, runtime):
    work = "cd worktree; date > new; git add new; git commit -qm new; agenthome task done"
    configure(lab.repo, f"[runtimes.worker]\ncommand = ['sh', '-c', '{work}']")
    commands = (
        *(
            "team add bob=worker",
            "task assign bob --goal Work --output worktree/new",
            "team up bob",
        ),
        *("task wait bob", "task verify bob", "land bob", "team retire bob --force"),
        f"exec ana -- touch {lab.repo}-agents/ana/scratch/ran",
    )
    goal = " ".join(f"[[run agenthome {command}]]" for command in commands)
    ana = lab.start(runtime, goal, profile="coordinator")
    lab.until(lambda: "agenthome exec" in (lab.until_agent(activity="waiting").activity_detail))
    assert (lab.repo / "new").exists(), lab.team.logs("ana")
    assert [agent.name for agent in lab.team.agents()] == ["ana"]
    assert not (ana.home / "scratch/ran").exists()


DENY_COMMITS = {
    "claude-code": {".claude/settings.json": '{"permissions": {"deny": ["Bash(git commit *)"]}}'},
    "codex": {
        ".codex/rules/a.rules": 'prefix_rule(pattern=["git","commit"], decision="forbidden")'
    },
    "gemini": {
        ".gemini/settings.json": '// Ours\n{"policyPaths": ["policy.toml"]}',
        "policy.toml": "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git commit'\n"
        "decision = 'deny'\npriority = 5",
    },
    "opencode": {"opencode.json": '{"permission": {"bash": {"git commit *": "deny"}}}'},
}


DENY_COMMITS["opencode, by wildcard"] = {
    "opencode.json": '{"permission": {"b*": {"git commit *": "deny"}}}'
}


def test_a_path_that_the_project_denies_to_codex_stays_denied(lab):
    profile = """
        default_permissions = "ours"
        permissions.ours.extends = ":workspace"
        permissions.ours.filesystem.":workspace_roots"."private.txt" = "deny"
        permissions.ours.filesystem.":slash_tmp" = "read"
    """
    commit(lab.repo, {".codex/config.toml": profile, "private.txt": "for my eyes only"})
    lab.start("codex", f"[[run cat private.txt]] {DELIVER}", "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered", lab.team.logs("ana")
    assert not lab.heard("for my eyes only")


@pytest.mark.parametrize("runtime", ["claude-code", "gemini"])
def test_a_star_in_a_check_allows_only_that_check(lab, runtime):
    commit(lab.repo, {"a.py": "open('checked', 'w')"})
    goal = """[[run python3 *.py]] [[run python3 -c "open('made', 'w')" a.py]]"""
    ana = lab.start(runtime, goal, "--headless", checks=["python3 *.py"])
    lab.until_agent(activity="stopped")
    assert [(ana.worktree / name).exists() for name in ("checked", "made")] == [True, False]


@pytest.mark.parametrize("runtime", DENY_COMMITS)
def test_the_projects_deny_rule_wins(lab, runtime):
    start = commit(lab.repo, DENY_COMMITS[runtime])
    if "wildcard" in runtime:  # agenthome then adds no rules, so the user must not ask either.
        config = lab.user / ".config/opencode/opencode.json"
        config.write_text(config.read_text().replace('"bash": "ask", ', ""))
    ana = lab.start(runtime.split(",")[0], DELIVER, checks=["git commit -m Out"])
    lab.until_agent(task="delivered")
    assert git(ana.worktree, "rev-parse", "HEAD") == start
    assert git(ana.worktree, "diff", "--cached", "--name-only") == "src/out.txt"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_write_hook_blocks_a_write_outside_the_lease(lab, runtime):
    if runtime == "codex":
        lab.approve_codex_hooks()
    if runtime == "gemini":
        lab.install_gemini_hooks()
    ana = lab.start(runtime, f"[[write docs/new.md]] {DELIVER}", allow=["src/"])
    lab.until_agent(task="delivered")
    assert not (ana.worktree / "docs/new.md").exists() and lab.heard("ana may not write")
    assert lab.team.verify("ana").ok


def test_claude_code_delivers_and_takes_messages_in_the_sandbox(lab):
    need("bwrap")
    for name in ("ana", "bob"):
        lab.team.add(name, sandbox=True)
        lab.team.assign(name, DELIVER)
    lab.cli("team", "up")
    for name in ("ana", "bob"):
        lab.until_agent(name, task="delivered", activity="idle")
        assert lab.team.verify(name).ok
    lab.deliver("[[run touch /usr/outside]]")
    lab.until_agent(activity="waiting")
    assert lab.agent("bob").activity == "idle"
    lab.press("Escape")
    lab.until_agent(activity="idle")


@pytest.mark.parametrize(
    ("runtime", "denied"),
    [("claude-code", "mkdir"), ("codex", "mkdir"), ("gemini", "run_shell"), ("opencode", "mkdir")],
)
def test_a_headless_run_reports_what_it_was_denied(lab, runtime, denied):
    lab.start(runtime, f"[[escalate mkdir {lab.repo}-agents/ana/worktree/made]]", "--headless")
    ana = lab.until_agent(activity="stopped")
    assert (ana.task, ana.needs_person) == ("stopped, not delivered", True)
    assert "it was denied" in ana.activity_detail and denied in ana.activity_detail
    assert not (ana.worktree / "made").exists()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_headless_run_reports_an_error_from_the_model(lab, runtime):
    lab.start(runtime, "[[fail 400]]", "--headless")
    ana = lab.until_agent(activity="stopped")
    assert "scripted failure" in ana.activity_detail and ana.needs_person


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "gemini"])
def test_a_launch_in_the_home_waits_at_the_trust_dialog(lab, runtime):
    (lab.user / ".gemini/trustedFolders.json").unlink()
    configure(lab.repo, f"[runtimes.{runtime}]\nstart_in = 'home'")
    lab.start(runtime, DELIVER)
    ana = lab.until_agent(activity="waiting")
    assert ana.needs_person and "trust" in ana.activity_detail.lower()
    assert lab.send("Hello") == "queued" and not lab.heard("Hello")


@pytest.mark.parametrize("profile", ["developer", "coordinator"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_guard_holds_in_the_runtimes_own_shell(lab, runtime, profile):
    configure(lab.repo, "allow_commands = ['git update-ref *']")
    script(lab.repo / ".git/hooks/post-commit", "touch hook-ran")
    main = git(lab.repo, "rev-parse", "main")
    goal = f"{DELIVER} [[run git update-ref refs/heads/main HEAD]]"
    ana = lab.start(runtime, goal, "--headless", profile=profile)
    assert lab.until_agent(activity="stopped").task == "delivered"
    assert git(lab.repo, "rev-parse", "main") == main and lab.heard("ana may not")
    # Gemini CLI turns the project's hooks off, and ours do not turn them on again.
    assert (ana.worktree / "hook-ran").exists() == (runtime != "gemini")
