import pytest
from helpers import raises, write

from agenthome.project.blueprints import formats


def aweb_blueprint(folder, profile):
    listing = "id: 7\nprofiles:\n  - id: d\n    default_count: 2\n"
    write(folder / "b", {"blueprint.yaml": listing, "profiles/d/profile.yaml": profile})
    return formats.read(folder / "b")


def test_any_yaml_scalar_will_do_as_text(tmp_path):
    text = "name: 1.10\nworks_on_main: yes\naccepted_work: [404, no, 2024-13-45, =]"
    found = aweb_blueprint(tmp_path, text)
    assert (found.name, found.roster, found.profiles["d"].tracks_main) == ("7", {"d": 2}, True)
    assert found.profiles["d"].instructions.split("\n\n")[::2] == [
        "# 1.10",
        "- 404\n- no\n- 2024-13-45\n- =",
    ]


@pytest.mark.parametrize("value", ["!!timestamp x", "!!bool x", "!!int ''", "!!float x", "!!set x"])
def test_a_mistagged_yaml_value_is_bad_input(tmp_path, value):
    with raises(2, "invalid_file", "line 1"):
        aweb_blueprint(tmp_path, f"a: {value}")
