import pytest
from helpers import (
    raises,
    write,
)

pytestmark = pytest.mark.git_facing


def aweb_blueprint(repo, profile):
    listing = "id: 7\nprofiles:\n  - id: d\n    default_count: 2\n"
    write(repo / "b", {"blueprint.yaml": listing, "profiles/d/profile.yaml": profile})
    return "./b"


def test_any_yaml_scalar_will_do_as_text(team, repo):
    text = "name: 1.10\nworks_on_main: yes\naccepted_work: [404, no, 2024-13-45, =]"
    found = team.blueprint(aweb_blueprint(repo, text))
    assert (found.name, found.roster, found.profiles["d"].tracks_main) == ("7", {"d": 2}, True)
    assert found.profiles["d"].instructions.split("\n\n")[::2] == [
        "# 1.10",
        "- 404\n- no\n- 2024-13-45\n- =",
    ]


@pytest.mark.parametrize("value", ["!!timestamp x", "!!bool x", "!!int ''", "!!float x", "!!set x"])
def test_a_mistagged_yaml_value_is_bad_input(team, repo, value):
    with raises(2, "invalid_file", "line 1"):
        team.blueprint(aweb_blueprint(repo, f"a: {value}"))
