"""What is refused with no host at hand."""

import pytest
from helpers import assert_only, cli, cli_json, commit, configure, path_without, raises, write

from agenthome.project.config import hosts, settings

BOX = '[hosts.box]\nkind = "ssh"\ntarget = "box"\n'
POD = '[hosts.pods]\nkind = "kubernetes"\nimage = "agent"\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOX.replace("box]", "local]"), "cannot be the name of a host"),
        (BOX.replace("ssh", "vm"), "'hosts.box.kind' must be 'ssh' or"),
        (BOX.replace('"box"', '"-oProxyCommand=x"'), "no leading -"),
        (BOX.replace('target = "box"', ""), "'hosts.box.target' is missing"),
        (BOX + 'memory = "1G"', "does not apply to the kind 'ssh'"),
        (BOX + 'path = ["bin"]', "'hosts.box.path' must be absolute"),
        (POD + 'memory = "4"', "'hosts.pods.memory' must be a size"),
        (POD + "cpus = 0", "'hosts.pods.cpus' must be a number"),
        (POD + "cpus = nan", "'hosts.pods.cpus' must be a number"),
        (POD + 'namespce = "a"', "Did you mean 'namespace'?"),
    ],
)
def test_a_mistake_in_a_hosts_table_is_named(text, words):
    with raises(2, "invalid_file", words):
        settings.parse(text, "agenthome.toml")


def test_sizes_mean_the_same_for_every_engine():
    assert [hosts.mebibytes(size) for size in ("512m", "512Mi", "1.5 GB")] == [512, 512, 1536]
    assert [hosts.millicores(cpus) for cpus in (2, 0.5, "250m", "3")] == [2000, 500, 250, 3000]


def test_a_host_needs_approval_and_a_known_name(team, repo):
    configure(repo, BOX, trust=False)
    for action in (lambda: team.add("ana", host="box"), lambda: team.check_host("box")):
        with raises(3, "untrusted", "hosts.box"):
            action()
    with raises(2, "unknown_host", "Did you mean 'box'?"):
        team.add("ana", host="bx")
    assert cli_json(repo, "host", "list")["hosts"][0]["address"] == "box"
    assert team.add("ana", host="local").host is None


def test_what_cannot_work_on_a_host_is_refused(team, repo):
    configure(repo, BOX + "[land]\nreview = true")
    with raises(3, "tracks_main"):
        team.add("cora", "coordinator", host="box")
    with raises(2, "usage", "--home"):
        team.add("ana", host="box", home="elsewhere")
    team.add_task("Write")
    with raises(3, "tracks_main", "reviewer", "--host local"):
        team.run(hosts=["box"])
    commit(repo, {"art/.gitattributes": "*.psd filter=lfs -text\n"})
    with raises(2, "unsupported_on_host", "LFS"):
        team.add("ana", host="box")
    assert_only(repo)


def test_a_dry_run_calls_no_host_and_a_missing_client_makes_nothing(repo, tmp_path, monkeypatch):
    write(tmp_path / "user/.config/agenthome", {"agenthome.toml": BOX})
    monkeypatch.setenv("PATH", path_without(tmp_path, "ssh"))
    words = ("team", "add", "ana", "--host", "box")
    assert "would prepare the host" in cli(repo, *words, "--dry-run").stdout
    assert "ssh was not found" in cli(repo, *words, status=2).stderr
    assert_only(repo)
