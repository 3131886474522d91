import time

import pytest

from agenthome.landing.remote.job_log import excerpt

EXIT = "##[error]Process completed with exit code 1."
CLEANUP = ["Post job cleanup.", *["[command]/usr/bin/git version"] * 500]


def log(*lines):
    return "\ufeff" + "".join(f"2025-03-04T05:06:07.1234567Z {line}\r\n" for line in lines)


def script(command, *output):
    lines = [f"\x1b[36;1m{line}\x1b[0m" for line in command.split("\n")]
    settings = ["shell: /usr/bin/bash -e {0}", "env:", "  KEY: hidden", "hidden too"]
    return [f"##[group]Run {command.splitlines()[0]}", *lines, *settings, "##[endgroup]", *output]


def action(name, *output):
    return [f"##[group]Run {name}", "with:", "  key: hidden", "##[endgroup]", *output]


def shown(*lines, limit=3000):
    result = excerpt(log(*lines), limit, lambda text: text.replace("open-sesame", "[KEY]"))
    assert len(result) <= limit
    return result


def filler(number):
    return [f"line {n} of the output" for n in range(number)]


def test_shows_the_command_and_output_of_the_failed_step_alone():
    result = shown(
        *script("make", "built"),
        *script("cd app\nmake test", "\x1b[31mwrong\x1b[0m", "10%\r50%\r100%", EXIT),
        *action("actions/upload-artifact@v4", *filler(500)),
        *CLEANUP,
        "##[error]The cache is gone",
    )
    assert result == f"Run cd app\nmake test\nwrong\n100%\n{EXIT}"


def test_a_group_that_a_script_opens_is_output():
    lines = script("ci", "##[group]Run tests", "wrong", "##[endgroup]", EXIT)
    assert shown(*lines) == f"Run ci\nRun tests\nwrong\n{EXIT}"


def test_errors_of_a_script_that_passed_are_left_out():
    lines = [*script("lint", "##[error]a.py: long line"), *script("test", "wrong", EXIT)]
    assert shown(*lines) == f"Run test\nwrong\n{EXIT}"


def test_several_failed_steps_share_the_room():
    result = shown(
        *script("optional", "first", EXIT),
        *script("test", *filler(900), "second", EXIT),
        *action("some/report@v1", "##[error]third"),
    )
    assert result.index("first") < result.index("second") < result.index("third")
    assert len(result) > 2800


@pytest.mark.parametrize(
    "error", ["The operation was canceled.", "The action 'Test' has timed out after 5 minutes."]
)
def test_a_step_that_was_stopped(error):
    lines = script("test", "waiting", f"##[error]{error}")
    assert shown(*lines, *CLEANUP) == f"Run test\nwaiting\n##[error]{error}"


@pytest.mark.parametrize("settings", [[], ["with:", "  key: hidden"], ["env:", "  KEY: hidden"]])
def test_an_action_that_failed(settings):
    lines = ["##[group]Run some/check@v1", *settings, "##[endgroup]", "##[error]No licence"]
    assert shown(*script("make"), *lines, *CLEANUP) == "Run some/check@v1\n##[error]No licence"


def test_a_failed_cleanup_counts_if_nothing_else_failed():
    result = shown(*script("make", "built"), "Post job cleanup.", "##[error]Disk full")
    assert result == "Post job cleanup.\n##[error]Disk full"


def test_without_markers_the_end_is_shown():
    result = excerpt("\n".join(filler(900)), 3000, str)
    assert result.startswith("[… ")
    assert result.endswith("line 899 of the output")
    assert excerpt("", 3000, str) == ""


@pytest.mark.parametrize(
    "cause", ["--- FAIL: TestCart (0.01s)", "a.c:3:1: error: no type", "##[error]a.ts: no type"]
)
@pytest.mark.parametrize("limit", [3000, 10_000])
def test_long_output_keeps_the_cause_and_the_end(cause, limit):
    output = [*filler(900), "before", cause, "after", *filler(900), "x" * 100_000, "end", EXIT]
    result = shown(*script("test", *output), limit=limit)
    assert result.startswith("Run test\n")
    assert f"before\n{cause}\nafter" in result
    assert result.count("lines left out]") == 2
    assert result.endswith(f"x…\nend\n{EXIT}")


def test_a_log_that_starts_in_a_line_or_in_the_variables():
    assert excerpt("sesame\n" + log("wrong", EXIT), 3000, str) == f"wrong\n{EXIT}"
    assert shown("  KEY: hidden", "##[endgroup]", "wrong", EXIT) == f"wrong\n{EXIT}"


def test_an_older_gitea_runner():
    failure = ["wrong", "  ❌  Failure - Main Test", "exitcode '1': failure"]
    result = shown(
        "⭐ Run Main Checkout",
        "  ✅  Success - Main Checkout",
        "⭐ Run Main Test",
        "expression 'env.KEY' evaluated to 'hidden'",
        *failure,
        "⭐ Run Post Checkout",
        "🏁  Job failed",
    )
    assert result.split("\n") == ["⭐ Run Main Test", *failure]


def test_a_newer_gitea_runner():
    header = ["::group::Run Check", "with:", "  key: hidden", "env:", "  KEY: hidden"]
    result = shown(*header, "::error::wrong", "::endgroup::", EXIT, "Run Post Check", "Job failed")
    assert result == f"Run Check\n::error::wrong\n{EXIT}"


def test_a_known_secret_is_masked_without_its_colours_and_before_a_cut():
    assert shown("open-\x1b[1msesame") == "[KEY]"
    assert "open" not in shown("x" * 393 + "open-sesame" + "x" * 50)


KEY = ["-----BEGIN RSA PRIVATE KEY-----", "Zq9" * 20, "Zq9=", "-----END RSA PRIVATE KEY-----"]


@pytest.mark.parametrize(
    "lines",
    [
        ["ghs_" + "Zq9" * 12],
        ["github_pat_" + "Zq9_" * 20],
        ["> Authorization: Bearer Zq9"],
        ["{'authorization': '" + "Zq9" * 9 + "'}"],
        ["https://Zq9@example.com/a"],
        ["AWS_SECRET_ACCESS_KEY=" + "Zq9" * 9],
        ["GET /log?se=1&sig=" + "Zq9%2B" * 4],
        ["postgres://app:Zq9@db/app"],
        ["eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.Zq9"],
        KEY,
        KEY[:2],
        KEY[1:],
        ["\\n".join(KEY)],
        [f"web | {line}" for line in KEY],
    ],
)
def test_credentials_are_masked(lines):
    result = shown(*lines, "the end")
    assert "Zq9" not in result
    assert result.endswith("the end")


def test_ordinary_output_is_not_masked():
    lines = ["HEAD is " + "3f9a" * 10, "http://localhost:80/a@b", "Authorization: required"]
    lines += ["login(password=correct_horse_battery, token=tokens[1])"]
    assert shown(*lines) == "\n".join(lines)


@pytest.mark.parametrize(
    "piece",
    [
        "\n",
        " ",
        "\x1b[1",
        "://a:",
        "eyJ-",
        KEY[0],
        "##[group]Run a\n",
        f"FAILED {':' * 380} x\n",
        "  1) a\n" + f"{' ' * 40}x\n" * 9,
    ],
)
def test_hostile_text_takes_little_time(piece):
    start = time.process_time()
    assert len(excerpt(piece * (200_000 // len(piece)), 3000, str)) <= 3000
    assert time.process_time() - start < 5
