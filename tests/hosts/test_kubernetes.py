import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import as_agent, assert_only, cli, configure, eventually, git, listed, raises

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

# Its first start hangs after a commit, if the goal says so. The next one delivers.
WORKER = """
runtime = 'scripted'
runtimes.scripted.start_in = 'worktree'
runtimes.scripted.command = ['sh', '-c', '''
file=$AGENTHOME_NAME.txt
author=${AGENTHOME_NAME%-review*}
[ "$author" = "$AGENTHOME_NAME" ] || exec agenthome review approve "$author"
[ -e "$file" ] || {
    echo "$HOME" > "$file"; git add .; git commit -qm "$AGENTHOME_NAME"
    ! grep -q Hang ../TASK.md || { echo halfway; exec sleep 600; }
}
cat ../inputs/*/reports/* >> "$file" 2>/dev/null && git commit -qam inputs
echo "from $AGENTHOME_NAME" > ../reports/notes.md
agenthome task done
''']
"""


def test_a_pod_is_confined_and_has_no_secret_in_its_spec(team, use, monkeypatch):
    (cluster,) = use("pass_env = ['MODEL_KEY']", pods="kubernetes")
    monkeypatch.setenv("MODEL_KEY", "a-made-up-model-key")
    team.add("Ana_", host="pods")
    team.set_secret("Ana_", "TOKEN", "a-made-up-token")
    seen = as_agent(team, "Ana_", "id -u; echo $MODEL_KEY $TOKEN; ls /var/run/secrets || echo none")
    assert seen.stdout.split() == ["1000", "a-made-up-model-key", "a-made-up-token", "none"]
    everything = cluster.kubectl("get", "pods,pvc,secrets,events", "--output=json")
    assert "made-up" not in everything and len(cluster.made()) == 2
    pod = json.loads(everything)["items"][0]["spec"]
    assert pod["containers"][0]["resources"]["limits"] == {"cpu": "2", "memory": "4Gi"}
    cluster.kubectl(
        "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"
    )
    try:
        assert team.check_host("pods").ok
    finally:
        cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce-")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("agent:test", "agent:absent", "lacks the image localhost/agent:absent"),
        ('"local"', '"local"\nmemory = "900Ti"', "Insufficient memory"),
        ('"local"', '"slow"', '"slow" not found'),
    ],
)
def test_the_cause_of_a_pod_that_does_not_start_is_named(team, repo, use, old, new, cause):
    (cluster,) = use(pods="kubernetes")
    seconds = 120 if "image" in cause else 15  # Only a missing image ends the wait by itself.
    table = cluster.settings.replace(old, new)
    configure(repo, f"[hosts.pods]\n{table}\nstart_timeout = {seconds}")
    with raises(4, "pod_not_started", cause):
        team.add("ana", host="pods")
    assert cluster.made() == []
    assert_only(repo)


def test_a_pod_that_is_deleted_in_a_task_comes_back_on_its_volume(team, repo, use):
    (cluster,) = use(WORKER, pods="kubernetes")
    team.add("ana", host="pods")
    team.assign("ana", "Hang")
    team.up()
    eventually(lambda: "halfway" in team.logs("ana"))
    cluster.kubectl("delete", "pods", "--all")
    ana = listed(team, "ana")
    assert (ana.activity, ana.activity_detail) == ("stopped", "its Pod was deleted")
    assert ana.needs_person and team.events("ana")[-1].message == "its Pod was deleted"
    team.logs("ana"), team.diff("ana"), team.conflicts()
    assert not cluster.is_running()
    with ThreadPoolExecutor() as pool:  # Each of these would start a Pod.
        ran = list(pool.map(lambda _: cli(repo, "exec", "ana", "--", "true"), "abc"))
    assert "".join(result.stderr for result in ran).count("starting its Pod") == 1
    team.up(resume=True)
    assert team.wait(["ana"], timeout=60).ok and team.land("ana").paths == ("ana.txt",)


@pytest.mark.usefixtures("reviewer_for_hosts")
def test_a_run_spreads_a_backlog_over_an_ssh_host_and_the_cluster(team, repo, use, events):
    box, cluster = use(WORKER + "land.review = true", box="ssh", pods="kubernetes")
    team.add_task("Write", id="first")
    team.add_task("Hang", id="cut")
    team.add_task("Write", id="second", after=["first"])

    def delete_the_pod():
        eventually(lambda: any("run-cut-1 has started" in event.message for event in events), 200)
        eventually(lambda: "halfway" in team.logs("run-cut-1"), 60)
        cluster.kubectl("delete", "pods", "--selector=agenthome/agent=run-cut-1")

    deleting = threading.Thread(target=delete_the_pod, daemon=True)
    deleting.start()
    summary = team.run(workers=2, attempts=1, timeout=300, hosts=["box", "pods"])
    deleting.join()

    assert [(task.state, task.attempts) for task in summary.tasks] == [("landed", 1)] * 3
    assert all(attempt.host for task in summary.tasks for attempt in task.history)
    assert (repo / "run-first-1.txt").read_text() == "/home/agent\n"
    assert (repo / "run-cut-1.txt").read_text() == "/agent\n"
    assert "from run-first-1" in (repo / "run-second-1.txt").read_text()
    assert git(repo, "log", "--format=%s").count("run-cut-1\n") == 1
    assert box.made() == cluster.made() == []
    assert_only(repo)
