"""The hooks keep git's settings between runs. Whatever changes those must be seen at once."""

import os

import pytest
from helpers import SETTLE, as_agent, git, need, script, sh, shell_of, write

COMMIT = "git commit -q --allow-empty -m x"
TRACED = f"GIT_TRACE=3 {COMMIT} 3>&2"


def fill_cache(run):
    sh(".", SETTLE)
    run(COMMIT)
    trace = run(TRACED).stderr
    assert "git config" not in trace
    return trace


@pytest.fixture
def in_worktree(ana, tmp_path):
    script(tmp_path / "later/post-commit", "echo later ran >&2")
    write(tmp_path, {"later.config": f"[core]\nhooksPath = {tmp_path}/later\n"})
    return lambda command: sh(ana.worktree, command, env=os.environ | {"T": str(tmp_path)})


# What is there when the cache is filled, and the change that then installs the hook.
CHANGES = [
    ("", 'cp "$T/later/post-commit" "$(git rev-parse --git-common-dir)/hooks"'),
    ("", 'git config core.hooksPath "$T/later"'),
    ("", 'git config --global core.hooksPath "$T/later"'),
    ("", 'mkdir -p ~/.config/git; cp "$T/later.config" ~/.config/git/config'),
    ("git config --global include.path '~/new'", 'cp "$T/later.config" ~/new'),
    ('git config --global include.path "it\'s"', 'cp "$T/later.config" ~/"it\'s"'),
    (
        "git config --global include.path old; touch ~/old",
        'touch -t 200001010000 "$T/later.config"; mv "$T/later.config" ~/old',
    ),
    (
        'git config --global include.path link; touch -r "$T/later.config" ~/a; ln -s a ~/link',
        'ln -sf "$T/later.config" ~/link',
    ),
    (
        """mkdir -p ~/.config ~/a ~/b; cp -p "$T/later.config" ~/b/config
            touch -r ~/b/config ~/a/config; ln -s ~/a ~/.config/git""",
        "ln -sfn ~/b ~/.config/git",
    ),
    (
        "",
        """rm "$(git rev-parse --git-common-dir)"/agenthome/guard/cache/*/[0-9]*
            git config core.hooksPath "$T/later" """,
    ),
    ("touch -t 209901010000 ~/.gitconfig", 'git config --global core.hooksPath "$T/later"'),
    ("", 'export GIT_CONFIG_SYSTEM="$T/later.config"; unset GIT_CONFIG_NOSYSTEM'),
]
UNDO = """cd "$T/user"; rm -rf .config new "it's" old link a b ../project/.git/hooks/post-commit
cp ../gitconfig .gitconfig; cp ../config ../project/.git; cp ../saved ../later.config"""


def test_a_hook_that_is_installed_later_runs(in_worktree):
    in_worktree(
        'cd "$T"; cp ~/.gitconfig gitconfig; cp project/.git/config .; cp later.config saved'
    )
    for before, change in CHANGES:
        in_worktree(f"({UNDO}); {before}")
        assert "later ran" not in fill_cache(in_worktree), change
        assert "later ran" in in_worktree(f"{change}; {COMMIT}").stderr, change


def test_a_second_change_at_the_same_time_is_seen(in_worktree):
    in_worktree(f'{SETTLE}; git config core.hooksPath "$T/none"; {COMMIT}')
    assert "later ran" in in_worktree(f'git config core.hooksPath "$T/later"; {COMMIT}').stderr


def test_a_config_that_is_not_utf_8_is_cached(in_worktree):
    in_worktree(r"""git config --global a.b "$(printf 'caf\351')" """)
    fill_cache(lambda command: in_worktree(f"LC_ALL=C.UTF-8 {command}"))


def test_only_the_first_hook_asks_git(in_worktree):
    assert "git config" in in_worktree(TRACED).stderr
    fill_cache(in_worktree)


def test_a_damaged_cache_is_written_again(repo, in_worktree):
    fill_cache(in_worktree)
    (cache,) = (p for p in repo.glob(".git/agenthome/guard/cache/*") if not p.suffix)
    whole = cache.read_bytes()
    for damaged in (b"", b"\0" * 500, whole[: whole.index(b"name='") + 7], whole[:-40]):
        cache.write_bytes(damaged)
        refused = in_worktree("! git update-ref -d refs/heads/main")
        assert "may not move or delete main" in refused.stderr
        fill_cache(in_worktree)


def test_a_removed_setting_is_forgotten(in_worktree):
    in_worktree('git config --global include.path "$T/later.config"')
    assert "later ran" in fill_cache(in_worktree)
    assert "later ran" not in in_worktree(f'rm "$T/later.config"; {COMMIT}').stderr


def test_an_include_for_one_branch(in_worktree):
    in_worktree(f'git config --global includeIf.onbranch:side.path "$T/later.config"; {SETTLE}')
    assert "later ran" not in in_worktree(f"{COMMIT}; {COMMIT}").stderr
    assert "later ran" in in_worktree(f"git switch -qc side; {COMMIT}").stderr


def test_a_person_and_the_worker_do_not_share_settings(team, repo, ana, in_worktree):
    git(repo, "branch", "lead")
    as_ana = shell_of(team, "ana")
    for _ in range(2):
        fill_cache(in_worktree)
        fill_cache(as_ana)
    assert "did not make" in as_ana("git update-ref -d refs/heads/lead", status="fails").stderr
    in_worktree("git update-ref -d refs/heads/lead")


def test_a_token_in_the_environment_is_not_saved(repo, in_worktree):
    numbered = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0=s3cret"
    fill_cache(lambda command: in_worktree(f"{numbered} {command}"))
    in_worktree("git -c http.extraHeader=s3cret commit -q --allow-empty -m x")
    saved = [
        path.read_text() for path in repo.glob(".git/agenthome/guard/cache/*") if path.is_file()
    ]
    assert saved and "s3cret" not in "".join(saved)


def test_retiring_removes_the_cache(team, repo, in_worktree):
    fill_cache(in_worktree)
    team.retire("ana")
    assert not list(repo.glob(".git/agenthome/guard/cache/*"))


@pytest.mark.slow
def test_a_sandbox_has_a_cache_that_the_lead_never_reads(team, repo):
    need("bwrap")
    team.add("ana", sandbox=True)
    assert "git config" not in as_agent(team, "ana", f"sleep 1.1; {COMMIT}; {TRACED}").stderr
    assert not list(repo.glob(".git/agenthome/guard/cache/*"))
