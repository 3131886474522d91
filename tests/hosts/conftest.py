"""`host` is each real kind of host in turn, under the name `there`."""

import os

import cluster
import host_image
import host_servers
import pytest
from helpers import configure, sh

DOCKER = os.environ.get("DOCKER_FOR_TESTS")
ENGINES = ["podman", *(["docker"] if DOCKER else [])]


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
    with host_servers.docker(image, DOCKER) as server:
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


@pytest.fixture(params=["ssh", *ENGINES, "kubernetes"])
def kind(request):
    return request.param


@pytest.fixture(params=[*ENGINES, "kubernetes"])
def isolated_kind(request):
    return request.param


@pytest.fixture
def reviewer_for_hosts(team, repo):
    profile = team.new_blueprint("team") / "profiles/reviewer/profile.toml"
    profile.write_text(profile.read_text().replace("tracks_main = true", "tracks_main = false"))
    sh(repo, "git add agents; git commit -qm roles")


@pytest.fixture
def host(use, kind):
    return use(there=kind)[0]
