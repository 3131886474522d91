import os


def test_the_library_leaves_its_process_alone(team, capfd):
    before = dict(os.environ), os.getcwd()
    team.add("ana")
    team.retire("ana")
    assert (dict(os.environ), os.getcwd()) == before
    assert capfd.readouterr() == ("", "")
