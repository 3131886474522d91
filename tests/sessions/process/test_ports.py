import socket
import sys
from urllib.request import urlopen

from helpers import (
    commit,
    eventually,
    hooks,
    process,
    write,
)


def test_ports_are_free_distinct_and_stable(team):
    first = team.add("ana", dry_run=True).port
    with socket.create_server(("127.0.0.1", first + 9)):
        ana, bob = team.add_many(["ana", "bob"])
    assert first not in (ana.port, bob.port) and abs(ana.port - bob.port) >= 10
    team.retire("ana")
    assert team.restore("ana").port == ana.port


SERVER = """
import http.server, os, shop
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(shop.WHO.encode())
http.server.HTTPServer(("127.0.0.1", int(os.environ["AGENTHOME_PORT"])), Handler).serve_forever()
"""


def test_two_agents_serve_their_own_code_on_their_own_ports(team, repo):
    commit(repo, {"src/shop.py": "WHO = 'main'", "serve.py": SERVER})
    install = 'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth"'
    hooks(repo, setup=f"{sys.executable} -m venv --without-pip .venv && {install}")
    agents = team.add_many(["ana", "bob"])
    for agent in agents:
        write(agent.worktree, {"src/shop.py": f"WHO = '{agent.name}'"})

    def serve(name):
        return process("agenthome", "exec", name, "--", ".venv/bin/python", "serve.py", cwd=repo)

    def ask(agent):
        try:
            with urlopen(f"http://127.0.0.1:{agent.port}", timeout=5) as reply:
                return reply.read().decode()
        except OSError:
            return None

    with serve("ana"), serve("bob"):
        assert [eventually(lambda agent=agent: ask(agent)) for agent in agents] == ["ana", "bob"]
