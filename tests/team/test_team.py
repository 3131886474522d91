import os

from helpers import raises


def test_the_library_leaves_its_process_alone(team, capfd):
    before = dict(os.environ), os.getcwd()
    team.add("ana")
    team.retire("ana")
    assert (dict(os.environ), os.getcwd()) == before
    assert capfd.readouterr() == ("", "")


def test_the_latest_events(team):
    team.add("ana")
    team.add("bob")
    team.retire("bob")
    assert [(e.kind, e.agent) for e in team.events(last=2)] == [
        ("added", "bob"),
        ("retired", "bob"),
    ]
    assert [e.agent for e in team.events("ana", last=1)] == ["ana"]
    assert team.events(last=0) == []
    with raises(2, "usage", "--last"):
        team.events(last=-1)


def test_allows(team, ana, monkeypatch):
    assert team.allows("land")
    monkeypatch.setenv("AGENTHOME_HOME", str(ana.home))
    assert (team.allows("land"), team.allows("sync", "ana")) == (False, True)
    with raises(2, "usage", "Did you mean 'land'?"):
        team.allows("lands")
