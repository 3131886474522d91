import re

from helpers import (
    write,
)

from agenthome.project.config import schema, settings


def test_init_writes_the_true_defaults_and_never_overwrites(team, repo):
    text = team.init().read_text()
    write(repo, {"all.toml": re.sub(r"(?m)^# (?=\w+ = |\[run)", "", text)})
    shown = schema.convert(settings.read(repo / "all.toml"), settings.Settings, "all.toml")
    assert shown == settings.Settings(
        homes_dir="../agents",
        main_branch="main",
        land=settings.LandSettings("pytest -q", ("tests/",), strategy="merge"),
        runtimes=shown.runtimes,
        forge=settings.ForgeSettings("github"),
    )
    assert team.review_trust().trusted
    write(repo, {"agenthome.toml": "# mine"})
    assert team.init().read_text() == "# mine"
