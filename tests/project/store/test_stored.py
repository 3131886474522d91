import json

import pytest
from helpers import raises, write

from agenthome.project.store.stored import Stored
from agenthome.util.value import Value


class Note(Value):
    text: str


NOTES = Stored("{}.json", Note, format=3, reads_from=2)


def test_an_older_format_of_the_same_shape_opens_and_is_saved_as_the_current_one(tmp_path):
    write(tmp_path, {"a.json": '{"format": 2, "text": "x"}'})
    NOTES.save(tmp_path, NOTES.load(tmp_path, "a"), "a")
    assert json.loads((tmp_path / "a.json").read_text()) == {"format": 3, "text": "x"}


@pytest.mark.parametrize(
    ("number", "code"), [(1, "older_format"), (4, "newer_format"), ("3", "damaged_record")]
)
def test_any_other_format_is_refused(tmp_path, number, code):
    write(tmp_path, {"a.json": json.dumps({"format": number, "text": "x"})})
    with raises(2, code, "a.json"):
        NOTES.load(tmp_path, "a")
