"""A real sshd and a real podman, each apart from the machine's own. Both need root.

Each server has `settings` for a `[hosts]` table, and a folder `bin` with its client.
"""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import host_image
from helpers import NPM_PROGRAMS, eventually, lacking, need, run, script, write

USER_ID = 4242
DOCKER = os.environ.get("DOCKER_FOR_TESTS")
ENGINES = ["podman", *(["docker"] if DOCKER else [])]


@contextmanager
def scratch_folder():
    """Its path is short enough for sockets."""
    if os.getuid() != 0:
        lacking("starting a host needs root")
    folder = Path(tempfile.mkdtemp(prefix="host"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def namespaces(folder, commands, *flags, before=()):
    """Run a script with its own network, mounts and processes. Ending it ends all of those."""
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with (folder / "log").open("w") as log:
        argv = [*before, *unshare, *flags, "sh", "-exc", f"ip link set lo up\n{commands}\nwait"]
        first = subprocess.Popen(argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield first
    finally:
        first.kill()
        first.wait()


def own_cgroups():
    """This process's folder in each hierarchy. What we start stays below it, and in its limits."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    folders = ((names.removeprefix("name="), path) for _, names, path in rows)
    return {name: Path("/sys/fs/cgroup", name, path[1:]) for name, path in folders if name}


def remove_cgroups(name):
    def are_gone():
        for top in (folder / name for folder in own_cgroups().values()):
            for folder, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
        return not any((folder / name).exists() for folder in own_cgroups().values())

    eventually(are_gone, 60)


class Firewall:
    """Cuts a link by dropping packets, as a failed network does."""

    def cut(self):
        rule = f"chain out {{ type filter hook output priority 0; {self.packets} drop; }}"
        run("/", *self.enter, "nft", f"table inet cut {{ {rule}; }}")

    def heal(self):
        run("/", *self.enter, "nft", "delete table inet cut", status=None)


class Sshd(Firewall):
    kind, packets = "ssh", "meta l4proto tcp"
    settings = 'kind = "ssh"\ntarget = "box"'

    def __init__(self, folder, first):
        self.folder, self.bin = folder, folder / "bin"
        self.enter = ["nsenter", f"--target={first.pid}", "--net"]
        client = shlex.join([*self.enter, shutil.which("ssh"), "-F", f"{folder}/config"])
        script(self.bin / "ssh", f'echo "$*" >> {folder}/calls\nexec {client} "$@"')

    def made(self):
        homes = self.folder.glob("home/agent/.local/share/agenthome/teams/*")
        ours = ("homes/[!.]*", "repo/.git/agenthome/archives/*", "repo/.env")
        return sorted(str(path) for team in homes for name in ours for path in team.glob(name))

    def clear(self):
        self.heal()
        run("/", self.bin / "ssh", "box", "tmux kill-server; rm -rf .local/share/agenthome/teams")


@contextmanager
def sshd():
    need("/usr/sbin/sshd", "ssh", "nft", "ip")
    with scratch_folder() as folder:
        for key in ("server", "client"):
            run(folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        account = f"agent:*:{USER_ID}:{USER_ID}::/home/agent:/bin/sh\n"
        options = {
            "HostName": "127.0.0.1",
            "HostKeyAlias": "box",
            "User": "agent",
            "IdentityFile": folder / "client",
            "UserKnownHostsFile": folder / "known",
            "ControlMaster": "auto",
            "ControlPath": folder / "shared",
            "ControlPersist": 20,
        }
        write(
            folder,
            {
                "passwd": Path("/etc/passwd").read_text() + account,
                "known": "box " + (folder / "server.pub").read_text(),
                "config": "Host box\n" + "".join(f"{k} {v}\n" for k, v in options.items()),
                "sshd_config": "ListenAddress 127.0.0.1\nAuthorizedKeysFile /run/client.pub\n",
                "home/agent/.keep": "",
            },
        )
        os.chown(folder / "home/agent", USER_ID, USER_ID)
        # The host gets a /tmp of its own, so that a path of the lead's leads nowhere there.
        commands = f"""
            mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd
            cp server client.pub sshd_config /run
            mkdir /run/npm; mount --bind {NPM_PROGRAMS.parents[1]} /run/npm || true
            mount --bind passwd /etc/passwd; mount --bind home /home; mount -t tmpfs tmp /tmp
            /usr/sbin/sshd -D -e -h /run/server -f /run/sshd_config &
        """
        with namespaces(folder, commands) as first:
            eventually(lambda: "listening" in (folder / "log").read_text())
            server = Sshd(folder, first)
            yield server
            run("/", server.bin / "ssh", "-O", "exit", "box", status=None)


class Engine:
    """There is no link to a local engine, so a cut kills the clients that are running."""

    kind = "container"

    def __init__(self, folder, name, command, before=""):
        self.bin, self.program = folder / "bin", folder / "bin" / name
        self.settings = f'kind = "container"\nengine = "{name}"\nimage = "{host_image.NAME}"'
        self._last_client = folder / "client"
        script(self.program, f'{before}\necho $$ > {self._last_client}\nexec {command} "$@"')

    def cut(self):
        os.kill(int(self._last_client.read_text()), signal.SIGKILL)

    def heal(self):
        pass

    def made(self):
        ours = "--filter=label=app.kubernetes.io/managed-by=agenthome"
        return run("/", self.program, "ps", "--all", ours, "--format={{.Names}}").stdout.split()

    def is_running(self):
        return bool(run("/", self.program, "ps", "--quiet").stdout)

    def destroy(self, name):
        run("/", self.program, "rm", "--force", name)

    def clear(self):
        for name in self.made():
            self.destroy(name)


@contextmanager
def podman(image):
    need("podman", "runc")
    with scratch_folder() as folder:
        settings = f"""
            [containers]
            default_ulimits = []
            netns = "none"
            [engine]
            pull_policy = "never"
            [network]
            network_config_dir = "{folder}/networks"
        """
        write(folder, {"containers.conf": settings})
        flags = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
        flags += [f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir")]
        program = ["env", f"CONTAINERS_CONF={folder}/containers.conf", shutil.which("podman")]
        below_us = f"--cgroups=no-conmon --cgroup-parent={folder.name}"
        before = f'if [ "$1" = create ]; then shift; set -- create {below_us} "$@"; fi'
        command = shlex.join([*program, "--storage-driver=overlay", *flags])
        engine = Engine(folder, "podman", command, before)
        run("/", engine.program, "load", "--quiet", "--input", image)
        try:
            yield engine
        finally:
            engine.clear()
            run("/", "umount", folder / "root/overlay", status=None)
            remove_cgroups(folder.name)


@contextmanager
def docker(image, program):
    """`program` is a client of an engine that is already running, and that is for tests only."""
    with scratch_folder() as folder:
        engine = Engine(folder, "docker", shlex.quote(program))
        run("/", engine.program, "load", "--quiet", "--input", image)
        yield engine
