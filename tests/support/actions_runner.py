"""Runs a project's Gitea Actions jobs on this machine, one at a time, with the real `act`.

It stands in for Gitea's act_runner, which embeds `act` but is not packaged. A workflow may have
only `run:` steps, and they start in a checkout of the job's commit.
"""

import base64
import json
import os
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
import yaml
from helpers import git, need, script

LABELS = ["ubuntu-latest"]
OPTIONS = (
    *("-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server"),
    *("--action-offline-mode", "--json", "--verbose"),  # Only --verbose tells of skipped steps.
)


class Runner:
    def __init__(self, project, client):
        self.project, self.client, self.stopping = project, client, threading.Event()
        self.path = os.environ["PATH"]
        token = project.api("POST", "actions/runners/registration-token").json()["token"]
        known = self.call("Register", name="runner", token=token, labels=LABELS)["runner"]
        client.headers.update({"x-runner-uuid": known["uuid"], "x-runner-token": known["token"]})
        self.call("Declare", version="test", labels=LABELS)

    def call(self, method, **body):
        response = self.client.post(method, json=body)
        assert response.is_success, f"{method}: {response.text}"
        return response.json()

    def serve(self):
        while not self.stopping.wait(0.1):
            if task := self.call("FetchTask").get("task"):
                with tempfile.TemporaryDirectory() as home:
                    self.report(task, self.run(task, Path(home)), Path(home))
            elif self.project.is_forked:
                self.project.approve_runs()

    def run(self, task, home):
        """Returns what `act` printed."""
        context, work = task["context"], home / "work"
        env = {"PATH": self.path, "HOME": str(home), "ACT_DISABLE_VERSION_CHECK": "1"}
        url = self.project.url.replace("//", f"//runner:{context['token']}@")
        git(home, "init", "-q", work, env=env)
        git(work, "fetch", "-q", url, context["sha"], env=env)
        git(work, "checkout", "-q", context["sha"], env=env)
        workflow = yaml.safe_load(base64.b64decode(task["workflowPayload"]))
        # On the host, act gives a step a terminal, and loses what is unread when the step ends.
        shell = script(home / "shell", f'exec bash -e "$1" >"{home}/$(basename "$1" .sh).out" 2>&1')
        workflow["defaults"] = {"run": {"working-directory": str(work), "shell": f"{shell} {{0}}"}}
        (home / "job.yml").write_text(yaml.safe_dump(workflow))
        (home / "event.json").write_text(json.dumps(context["event"]))
        argv = ["act", context["event_name"], "-C", work, "-W", home / "job.yml", *OPTIONS]
        argv += ["-e", home / "event.json"]
        with (home / "log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            child = subprocess.Popen(argv, cwd=home, env=env, **streams)
        try:
            while child.poll() is None and not self.stopping.wait(0.1):
                state = self.call("UpdateTask", state={"id": task["id"]})["state"]
                if state.get("result") == "RESULT_CANCELLED":
                    break
        finally:
            child.terminate()  # It ends the step's processes.
            child.wait()
        return (home / "log").read_text()

    def report(self, task, output, home):
        lines = [json.loads(line) for line in output.split("\n") if line.startswith("{")]
        entries = [entry for entry in lines if "jobID" in entry]
        assert entries or self.stopping.is_set(), output
        now, steps, result = datetime.now(UTC).isoformat(), {}, "failure"
        times = {"startedAt": now, "stoppedAt": now}
        rows = [f"runner received task {task['id']} of job {task['context']['job']}"]
        for entry in entries:
            result, ended = entry.get("jobResult", result), entry.get("stepResult")
            text = entry.get("raw", entry["msg"]).rstrip("\r\n")
            if entry.get("stage") != "Main":
                rows += [text] if entry["level"] == "info" and "stepid" not in entry else []
                continue
            new = {"id": len(steps), "logIndex": len(rows), "logLength": 0, **times}
            step = steps.setdefault(entry["stepID"][0], new | {"result": "RESULT_CANCELLED"})
            # Of a step, act_runner keeps the output and the errors, and nothing that says it began.
            printed = home / f"{entry['stepID'][0]}.out"
            kept = printed.read_text().splitlines() if ended and printed.exists() else []
            kept += [text] if entry["level"] == "error" or ended == "failure" else []
            rows += kept
            step["logLength"] += len(kept)
            if ended:
                step["result"] = f"RESULT_{ended.upper()}"
        rows = [{"time": now, "content": row} for row in rows]
        self.call("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        state = {"id": task["id"], "result": f"RESULT_{result.upper()}", **times}
        self.call("UpdateTask", state=state | {"steps": list(steps.values())})


@contextmanager
def running(project):
    """Also approves the runs of a fork's pull requests, as a maintainer would."""
    need("act")
    url = f"{project.gitea.url}/api/actions/runner.v1.RunnerService/"
    client = httpx.Client(base_url=url, timeout=60, trust_env=False)
    with client, ThreadPoolExecutor(1) as pool:
        runner = Runner(project, client)
        thread = pool.submit(runner.serve)
        try:
            yield
        finally:
            runner.stopping.set()
            thread.result()
