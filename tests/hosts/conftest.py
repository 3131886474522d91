"""A real sshd, a real podman and a real Kubernetes, and settings that name them as hosts."""

import os
from contextlib import contextmanager

import cluster
import host_image
import host_servers
import pytest
from helpers import as_agent, configure, sh

from agenthome import Team
from agenthome.hosts import polling
from agenthome.hosts.link import channel


def pytest_collection_modifyitems(items):
    """The cluster's two tests are the longest. As the first two, they also stay on one worker."""
    items.sort(
        key=lambda item: not (item.get_closest_marker("hosts") and "kubernetes" in item.nodeid)
    )


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return host_image.build(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="session")
def ssh():
    with host_servers.sshd() as server:
        yield server


@pytest.fixture(scope="session")
def podman(image):
    with host_servers.podman(image) as server:
        yield server


@pytest.fixture(scope="session")
def docker(image):
    with host_servers.docker(image, host_servers.DOCKER) as server:
        yield server


@pytest.fixture(scope="session")
def kubernetes(image):
    with cluster.cluster(image) as server:
        yield server


@pytest.fixture
def use(request, repo, monkeypatch, tmp_path_factory):
    """`use(settings, box="ssh")` writes settings with these hosts, and returns their servers."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    servers = {}

    def configure_hosts(settings="", table="", **kinds):
        for kind in set(kinds.values()) - servers.keys():
            servers[kind] = request.getfixturevalue(kind)
            monkeypatch.setenv("PATH", f"{servers[kind].bin}{os.pathsep}{os.environ['PATH']}")
        tables = (f"[hosts.{name}]\n{servers[k].settings}\n{table}" for name, k in kinds.items())
        runtime = "" if "runtime = " in settings else 'runtime = "shell"'
        configure(repo, "\n".join([runtime, settings, *tables]))
        return [servers[kind] for kind in kinds.values()]

    yield configure_hosts
    for server in servers.values():
        server.clear()


@pytest.fixture
def box(use):
    return use(box="ssh")[0]


@pytest.fixture
def out(repo):
    """`out(script)` runs a script as ana, and returns what it printed."""
    return lambda script, name="ana": as_agent(Team.open(repo), name, script).stdout


@pytest.fixture
def outage():
    """`with outage(server)` cuts the link to it, and has each command give up after a second."""

    @contextmanager
    def cut(server):
        server.cut()
        with pytest.MonkeyPatch.context() as patch:
            for module in (channel, polling):
                patch.setattr(module, "TIMEOUTS", module.TIMEOUTS.replace(to_connect=1))
            yield
        server.heal()

    return cut


@pytest.fixture
def reviewer_for_hosts(team, repo):
    profile = team.new_blueprint("team") / "profiles/reviewer/profile.toml"
    profile.write_text(profile.read_text().replace("tracks_main = true", "tracks_main = false"))
    sh(repo, "git add agents; git commit -qm roles")
