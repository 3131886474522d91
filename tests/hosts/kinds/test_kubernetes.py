import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_only, cli, configure, eventually, listed, raises, said, sh

from agenthome.hosts import lookup
from agenthome.hosts.kinds.kubernetes import Kubernetes
from agenthome.project import locate
from agenthome.project.config.hosts import HostSettings
from agenthome.project.context import Context
from agenthome.project.store.records import Placement

# Its first start hangs after a commit. The next one delivers.
WORKER = """
pass_env = ['MODEL_KEY']
runtime = 'scripted'
runtimes.scripted.start_in = 'worktree'
runtimes.scripted.command = ['sh', '-c', '''
[ ! -e "$AGENTHOME_NAME" ] || exec agenthome task done
echo "$HOME" > "$AGENTHOME_NAME"; git add .; git commit -qm "$AGENTHOME_NAME"
echo halfway; exec sleep 600
''']
"""
# What to change in the host's table, and the cause that must then be named.
MISTAKES = {
    "image": ("agent:test", "agent:absent", "lacks the image localhost/agent:absent"),
    "memory": ('"local"', '"local"\nmemory = "900Ti"', "Insufficient memory"),
    "volume": ('"local"', '"slow"', '"slow" not found'),
}


def test_a_pod_that_was_killed_for_its_memory_is_known_as_such(repo):
    host = Placement("pods", "team", HostSettings("kubernetes", image="agent", memory="1Gi"))
    killed = {"name": "agent", "state": {"terminated": {"reason": "OOMKilled"}}}
    pod = {"metadata": {}, "status": {"phase": "Failed", "containerStatuses": [killed]}}
    condition = Kubernetes(Context(locate.locate(repo)), host)._condition_of(pod)
    assert condition == ("stopped", "its Pod ran out of its 1Gi of memory", True)


@pytest.mark.slow
@pytest.mark.hosts
def test_what_only_a_cluster_does(team, repo, use, out, outage, events, monkeypatch):
    """This is one test, so that only one cluster is started."""
    (cluster,) = use(pods="kubernetes")
    the_cause_of_a_pod_that_does_not_start_is_named(team, repo, cluster)
    use(WORKER, table="cpus = 1.5", pods="kubernetes")
    monkeypatch.setenv("MODEL_KEY", "a-made-up-model-key")
    the_check_passes_where_pods_are_restricted(team, cluster)
    a_run_goes_on_in_a_new_pod(team, repo, cluster, events)
    team.add("Ana_", host="pods")
    a_pod_is_confined_and_has_no_secret_in_its_spec(team, cluster, out)
    a_deleted_pod_comes_back_on_its_volume(team, repo, cluster)
    a_cluster_that_is_down_fails_closed(team, repo, cluster, outage)


def the_cause_of_a_pod_that_does_not_start_is_named(team, repo, cluster):
    def add(name):
        with raises(4, "pod_not_started", MISTAKES[name][2]):
            team.add(name, host=name)

    tables = []
    for name, (old, new, _) in MISTAKES.items():
        seconds = 120 if name == "image" else 6  # Only a missing image ends the wait by itself.
        tables += [
            f"[hosts.{name}]",
            cluster.settings.replace(old, new),
            f"start_timeout = {seconds}",
        ]
    configure(repo, "\n".join(tables))
    with ThreadPoolExecutor(len(MISTAKES)) as pool:
        list(pool.map(add, MISTAKES))
    assert cluster.made() == []
    assert_only(repo)


def the_check_passes_where_pods_are_restricted(team, cluster):
    label = "pod-security.kubernetes.io/enforce"
    cluster.kubectl("label", "namespace", "default", f"{label}=restricted")
    try:
        assert team.check_host("pods").ok
    finally:
        cluster.kubectl("label", "namespace", "default", f"{label}-")
    assert cluster.made() == []


def a_run_goes_on_in_a_new_pod(team, repo, cluster, events):
    def delete_the_pod():
        eventually(lambda: "run-cut-1 has started" in said(events, "task"), 200)
        eventually(lambda: "halfway" in team.logs("run-cut-1"), 60)
        cluster.kubectl("delete", "pods", "--selector=agenthome/agent=run-cut-1")

    team.add_task("Write", id="cut")
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(delete_the_pod)
        (task,) = team.run(attempts=1, timeout=200, hosts=["pods"]).tasks
        deleting.result()
    assert (task.state, task.attempts, cluster.made()) == ("landed", 1, [])
    assert (repo / "run-cut-1").read_text() == "/agent\n"


def a_pod_is_confined_and_has_no_secret_in_its_spec(team, cluster, out):
    team.set_secret("Ana_", "TOKEN", "a-made-up-token")
    seen = out("id -u; echo $MODEL_KEY $TOKEN; ls /var/run/secrets || echo none", "Ana_")
    assert seen.split() == ["1000", "a-made-up-model-key", "a-made-up-token", "none"]
    everything = cluster.kubectl("get", "pods,pvc,secrets,events", "--output=json")
    assert "made-up" not in everything and len(cluster.made()) == 2
    pod = json.loads(everything)["items"][0]["spec"]
    assert pod["containers"][0]["resources"]["limits"] == {"cpu": "1500m", "memory": "4Gi"}


def a_deleted_pod_comes_back_on_its_volume(team, repo, cluster):
    team.assign("Ana_", "Write")
    team.up()
    eventually(lambda: "halfway" in team.logs("Ana_"))
    cluster.kubectl("delete", "pods", "--all")
    ana = listed(team, "Ana_")
    assert (ana.activity, ana.activity_detail) == ("stopped", "its Pod was deleted")
    assert ana.needs_person and team.events("Ana_")[-1].message == "its Pod was deleted"
    team.logs("Ana_"), team.diff("Ana_"), team.conflicts()
    assert not cluster.is_running()
    with ThreadPoolExecutor() as pool:  # Each of these would start a Pod.
        ran = list(pool.map(lambda _: cli(repo, "exec", "Ana_", "--", "true"), "ab"))
    assert "".join(result.stderr for result in ran).count("starting its Pod") == 1
    team.up(resume=True)
    assert team.wait(["Ana_"], timeout=60).ok


def a_cluster_that_is_down_fails_closed(team, repo, cluster, outage):
    machine = lookup.machine_of(Context(locate.locate(repo)).agent("Ana_"))
    with outage(cluster):
        assert listed(team, "Ana_").activity == "unknown"
        with raises(4, "host_unreachable", "cannot be reached"):
            team.down()
        team.write_off("pods")
    with raises(3, "agent_exists", "left over"):
        team.restore("Ana_")
    leftovers = team.doctor(fix=True).problems
    assert [problem.code for problem in leftovers] == ["host_leftover"] * 2
    for problem in leftovers:
        sh("/", problem.remedy.partition("run: ")[2])
    assert cluster.made() == []
    with raises(3, "workspace_missing", "its volume claim"):
        machine.run(":")
