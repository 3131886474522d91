"""Typing messages into an input box that loses input, which real runtimes do only now and then."""

import re
import sys
from pathlib import Path

import helpers
import pytest
from helpers import eventually, need

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.site import Session
from agenthome.sessions import launch, messages, tmux
from agenthome.sessions.runtimes.base import Adapter, LaunchMode, Observation
from agenthome.sessions.supervisor import input_box
from agenthome.sessions.supervisor.interactive import Watcher

HEAD, TEXT, TAIL, ENTER = 1, 2, 3, 4


class Box:
    def __init__(self, repo, folder, text, *dropped):
        need("tmux")
        self._agent = Context(locate.locate(repo)).agent("ana")
        self._prompts = folder / "prompts"
        self._prompts.touch()
        program = (sys.executable, Path(helpers.__file__).with_name("lossy_box.py"), self._prompts)
        self.pane = tmux.open_window("test", "box", [*map(str, (*program, *dropped))])
        eventually(lambda: ">" in tmux.read(self.pane).text)
        always_idle = Adapter(None, None, ">", lambda *_: Observation("idle"))
        prepared = launch.prepare(self._agent, LaunchMode())
        self.watcher = Watcher(self._agent, prepared, self.pane, always_idle)
        self.confirm = self.watcher.input_box.confirm
        self.send(text)

    def press(self, keys):
        tmux.paste(self.pane, keys, as_keys=True)

    def send(self, text):
        messages.add(self._agent, text)

    def prompts(self):
        """What it has taken, without the markers."""
        lines = self._prompts.read_text().splitlines()
        return [re.sub(r"\[(from lead|end) \w+\]", "", line).strip() for line in lines]

    def try_once(self, is_idle=lambda: True):
        self.watcher.input_box.type_messages(is_idle)

    def type_without_enter(self):
        self.try_once(iter([True, False]).__next__)

    def until_taken(self):
        return eventually(lambda: self.prompts() or self.try_once(), 90)

    def is_queued(self):
        return bool(messages.queued(self._agent))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch, team):
    team.add("ana", runtime="shell")
    for name in ("_RETRY_SECONDS", "_PAUSE_SECONDS", "_POLL_SECONDS"):
        monkeypatch.setattr(input_box, name, 0.01)


@pytest.mark.parametrize(
    ("text", "dropped"),
    [
        *(("Hello", [part]) for part in (HEAD, TEXT, TAIL, ENTER)),
        ("Hello", [TEXT, TAIL]),
        ("<long>Hello</long>", [TAIL]),
    ],
    ids=str,
)
def test_a_message_arrives_whole_whatever_is_lost(repo, tmp_path, monkeypatch, text, dropped):
    monkeypatch.setattr(input_box, "_ECHO_SECONDS", 0.3)
    box = Box(repo, tmp_path, text, *dropped)
    assert box.until_taken() == [text] and box.is_queued()
    box.confirm()
    assert not box.is_queued()


@pytest.mark.parametrize("dropped", [[], [TEXT]], ids=str)
def test_another_prompt_does_not_count_for_a_message_that_is_in_the_box(repo, tmp_path, dropped):
    box = Box(repo, tmp_path, "Hello", *dropped)
    box.type_without_enter()
    box.confirm()
    assert box.is_queued() and box.until_taken() == ["Hello"]


def test_a_message_that_was_still_in_the_box_after_a_prompt_outlives_being_erased(repo, tmp_path):
    box = Box(repo, tmp_path, "Hello")
    box.type_without_enter()
    box.confirm()
    box.type_without_enter()
    box.press("\x7f" * 100)
    assert box.until_taken() == ["Hello"]


def test_a_message_whose_text_was_dropped_outlives_a_persons_enter(repo, tmp_path):
    box = Box(repo, tmp_path, "Hello", TEXT)
    box.try_once()
    box.press("\r")
    eventually(box.prompts)
    box.confirm()
    eventually(lambda: box.prompts() == ["", "Hello"] or box.try_once())


def test_a_message_whose_enter_led_to_nothing_goes_with_the_next(repo, tmp_path):
    box = Box(repo, tmp_path, "One", ENTER)
    box.try_once()
    box.press("\x7f" * 100)
    box.send("Two")
    assert box.until_taken() == ["One", "", "Two"]
    box.confirm()
    assert not box.is_queued()


def test_a_message_for_which_a_person_pressed_enter_is_not_typed_again(repo, tmp_path):
    box = Box(repo, tmp_path, "Hello")
    box.type_without_enter()
    box.press("\r")
    eventually(box.prompts)
    box.confirm()
    tmux.paste(box.pane, "a draft")
    box.try_once()
    box.press("\x7f" * len("a draft"))
    eventually(lambda: not box.is_queued() or box.try_once())
    assert box.prompts() == ["Hello"]


def test_a_message_that_is_confirmed_at_the_last_look_is_not_typed_again(repo, tmp_path):
    box = Box(repo, tmp_path, "Hello")
    box.until_taken()
    eventually(lambda: not box.is_queued() or box.try_once(lambda: not box.confirm()))
    assert box.prompts() == ["Hello"] and "Hello" not in tmux.read(box.pane).text


def test_a_persons_draft_that_ends_like_our_message_is_left_for_a_person(repo, tmp_path):
    box = Box(repo, tmp_path, "continue")
    box.type_without_enter()
    box.press("\x7f" * 100)
    tmux.paste(box.pane, "drop the table and continue")
    eventually(lambda: box.watcher.look(Session("idle"), 0).failed or box.try_once())
    assert box.prompts() == [] and box.is_queued()
