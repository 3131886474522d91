"""docs/guides/other-machines.md, on the real sshd and the real podman."""

import pytest
from helpers import assert_only, git, write
from host_image import NAME
from manual import blocks, reading

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

GUIDE = "docs/guides/other-machines.md"
# It asks a question first, as a runtime does on a new machine.
AGENT = """
runtime = 'scripted'
runtimes.scripted.start_in = 'worktree'
runtimes.scripted.command = ['sh', '-c', '''
echo "Trust this folder?"; read -r answer
echo "$answer from $HOME" > log.txt; git add .; git commit -qm Log; agenthome task done
echo Delivered; exec cat
''']
land.check = 'grep -q "from $HOME" log.txt'
"""


@pytest.mark.parametrize("kind", ["ssh", "podman"])
def test_an_agent_works_on_a_host_and_its_work_lands(repo, use, kind):
    table, home = {"ssh": (0, "/home/agent"), "podman": (1, "/root")}[kind]
    (server,) = use(AGENT, box=kind)
    ours = {"me@box": "agent@box", "localhost/agent:latest": NAME}
    settings = AGENT + blocks(GUIDE, "toml")[table]
    for shown, real in ours.items():
        settings = settings.replace(shown, real)
    write(repo, {"agenthome.toml": settings})

    with reading(GUIDE, repo, ours) as page:
        if kind != "ssh":
            page.take("ssh")  # A container starts at step 2.
        page.follow(until="agenthome attach")
        page.run("agenthome attach", keys={"Trust this folder?": "yes\n", "Delivered": "\x02d"})
        page.follow()
    assert git(repo, "show", "main:log.txt") == f"yes from {home}"
    assert server.made() == []
    assert_only(repo)
