"""Git, tmux, pre-commit and the parsers, set up in the ways that their own manuals allow."""

import os
from pathlib import Path

import pytest
from helpers import (
    cli,
    cli_json,
    commit,
    git,
    git_version,
    is_alive,
    lacking,
    make_repo,
    need,
    raises,
    run,
    said,
    script,
    sh,
    write,
)

from agenthome import Team
from agenthome.blueprint import lookup, skills

pytestmark = pytest.mark.git_facing


def whole_life(team):
    commit(team.add("ana").worktree, {"new": "x"})
    team.retire("ana")
    team.restore("ana")
    assert team.land("ana").paths == ("new",) and team.doctor().ok
    team.retire("ana")


@pytest.mark.parametrize("kind", ["checkout", "bare"])
def test_a_repo_of_another_users_needs_safe_directory_and_no_more(repo, tmp_path, kind):
    if os.getuid():
        lacking("making another user's files needs root")
    if kind == "bare":
        git(tmp_path, "clone", "--bare", repo, repo := tmp_path / "bare.git")
    run(repo, "chown", "-R", "1234", ".")
    with raises(4, "git_failed", "safe.directory"):
        Team.open(repo).add("ana")
    git(tmp_path, "config", "--global", "safe.directory", repo)
    whole_life(Team.open(repo))


@pytest.mark.parametrize("kind", ["checkout", "bare"])
def test_git_may_be_told_to_find_no_bare_repos(repo, tmp_path, kind):
    if kind == "bare":
        git(tmp_path, "clone", "--bare", repo, repo := tmp_path / "bare.git")
    git(tmp_path, "config", "--global", "safe.bareRepository", "explicit")
    whole_life(Team.open(repo))


def test_hooks_declared_in_config_run_when_hook_files_would(team, repo):
    for name, event, command in (
        ("policy", "reference-transaction", '! grep -q " refs/agenthome/archives" #'),
        ("mark", "post-checkout", "touch ran.log #"),
    ):
        git(repo, "config", f"hook.{name}.event", event)
        git(repo, "config", f"hook.{name}.command", command)
    assert (team.add("ana").worktree / "ran.log").exists() == (git_version() >= (2, 54))
    assert team.retire("ana").state == "retired"


@pytest.mark.parametrize("locale", ["C.UTF-8", None])
def test_a_projects_hook_has_our_locale_and_may_leave_a_job(
    team, repo, tmp_path, monkeypatch, locale
):
    monkeypatch.delenv("LANGUAGE", raising=False)
    if locale:
        monkeypatch.setenv("LC_ALL", locale)
    job = f'echo "$LC_ALL|$LANGUAGE" >> {tmp_path}/seen; sleep 60 & echo $! >> {tmp_path}/jobs'
    for hook in ("post-checkout", "post-merge"):
        script(repo / ".git/hooks" / hook, job)
    commit(team.add("ana").worktree, {"new": "x"})
    team.land("ana")
    jobs = list(map(int, (tmp_path / "jobs").read_text().split()))
    assert all(map(is_alive, jobs))
    for pid in jobs:
        os.kill(pid, 9)
    assert (tmp_path / "seen").read_text() == f"{locale or ''}|\n" * 2


@pytest.mark.parametrize("kind", ["LITERAL", "GLOB", "ICASE"])
def test_pathspec_variables_are_not_inherited(team, repo, monkeypatch, kind):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1"})
    monkeypatch.setenv(f"GIT_{kind}_PATHSPECS", "1")
    assert (team.add("ana").worktree / ".env").read_text() == "A=1"


@pytest.mark.parametrize("option", ["-g destroy-unattached on", "-s exit-unattached on"])
def test_an_agent_runs_with_nobody_attached(team, tmp_path, option):
    need("tmux")
    write(tmp_path, {"user/.tmux.conf": f"set {option}\n"})
    agents = team.add_many(["ana=shell", "bob=shell"], start=True)
    assert [agent.running for agent in agents] == [True, True]


def test_tmux_tmpdir_wins_inside_another_server(team, monkeypatch):
    need("tmux")
    other = Path(os.environ["TMUX_TMPDIR"], "other/default")
    other.parent.mkdir()
    run(".", "tmux", "-S", other, "new-session", "-d", "-s", "mine")
    monkeypatch.setenv("TMUX", f"{other},1,0")
    monkeypatch.setenv("TMUX_TMPDIR", str(chosen := other.parents[1] / "chosen"))
    chosen.mkdir()
    try:
        team.add("ana", runtime="shell", start=True)
        assert team.attach_command("ana")[2].startswith(f"{chosen}/")
    finally:
        team.down()


@pytest.mark.parametrize("commits", [0, 1])
def test_the_pre_commit_hook_lets_the_lease_itself_in(tmp_path, commits):
    repo = make_repo(tmp_path / "r") if commits else tmp_path / "r"
    git(tmp_path, "init", "-q", "r")
    assert cli_json(repo, "lease", "check", "--staged", status=2)["error"]["code"] == "no_lease"
    for text, status in (("{", 2), ("{}", 0)):
        write(repo, {"agent-lease.json": text})
        git(repo, "add", ".")
        cli(repo, "lease", "check", "--staged", status=status)


@pytest.mark.parametrize("fetched", ["+refs/heads/*:refs/remotes/origin/*", "--depth=1 main"])
def test_the_pre_commit_hook_runs_in_a_detached_ci_checkout(repo, tmp_path, fetched):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["src/"]}'})
    sh(
        tmp_path,
        f"git init -q ci; cd ci; git fetch -q {repo} {fetched}; git checkout -q FETCH_HEAD",
    )
    cli(tmp_path / "ci", "lease", "check", "--staged")
    sh(tmp_path / "ci", "echo x >> README.md; git add .")
    assert "README.md" in cli(tmp_path / "ci", "lease", "check", "--staged", status=1).stdout


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("a/skill.md", "", "no SKILL.md"),
        ("a/SKILL.md", "Just words.", "between two `---` lines"),
        ("a/SKILL.md", "---\nname: a\n---\n", "'description' is missing"),
        ("a/SKILL.md", "---\nname: a\ndescription: [\n---\n", "line"),
        ("a/SKILL.md", "---\nname: b\ndescription: d\n---\n", "not its folder's name"),
        ("A_/SKILL.md", "---\nname: A_\ndescription: d\n---\n", "lower-case"),
        ("a/SKILL.md", "\ufeff---\r\nname: a\r\ndescription: d\r\n---\r\n", None),
    ],
)
def test_a_skill_that_runtimes_would_skip_is_named(team, events, file, text, words):
    write(team.new_blueprint("mine") / "profiles/developer/skills", {file: text})
    team.blueprint("mine")
    team.add("ana", blueprint="mine")
    warnings = said(events, "warning").splitlines()
    assert [words in warning for warning in warnings] == ([True, True] if words else [])


def test_the_built_in_skills_are_valid():
    assert list(skills.warnings(lookup.load(lookup.builtin() / "team"))) == []


def aweb_blueprint(repo, profile):
    listing = "id: 7\nprofiles:\n  - id: d\n    default_count: 2\n"
    write(repo / "b", {"blueprint.yaml": listing, "profiles/d/profile.yaml": profile})
    return "./b"


def test_any_yaml_scalar_will_do_as_text(team, repo):
    text = "name: 1.10\nworks_on_main: yes\naccepted_work: [404, no, 2024-13-45, =]"
    found = team.blueprint(aweb_blueprint(repo, text))
    assert (found.name, found.roster, found.profiles["d"].tracks_main) == ("7", {"d": 2}, True)
    assert found.profiles["d"].instructions.split("\n\n")[::2] == [
        "# 1.10",
        "- 404\n- no\n- 2024-13-45\n- =",
    ]


@pytest.mark.parametrize("value", ["!!timestamp x", "!!bool x", "!!int ''", "!!float x", "!!set x"])
def test_a_mistagged_yaml_value_is_bad_input(team, repo, value):
    with raises(2, "invalid_file", "line 1"):
        team.blueprint(aweb_blueprint(repo, f"a: {value}"))


@pytest.mark.parametrize("form", ["{}a = 1", "[{}a]", "x = {{ {}a = 1 }}"])
@pytest.mark.parametrize("part", ["a.", '"=" . '])
def test_a_long_dotted_key_is_refused_within_little_memory(repo, form, part):
    write(repo, {"agenthome.toml": form.format(part * 40_000)})
    done = sh(repo, "ulimit -v 1000000; agenthome team add ana --dry-run", status=2)
    assert "nested more than 32 levels" in done.stderr


def test_dots_in_toml_strings_and_comments_are_no_keys(team, repo):
    dots = "." * 50
    text = f'# {dots}\ndisposable = [\'a{dots}\', "\\"{dots}", """\na{dots}"""]'
    write(repo, {"agenthome.toml": text})
    assert team.add("ana", dry_run=True).state == "ready"


@pytest.mark.parametrize("closed", [">&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_a_command_finishes_with_its_streams_closed(team, repo, closed):
    assert (
        sh(repo, f"agenthome team add ana {closed}; agenthome team path ana {closed}").stderr == ""
    )
    assert [agent.state for agent in team.agents()] == ["ready"]
