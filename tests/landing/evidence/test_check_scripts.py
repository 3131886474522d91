import json

import pytest

from agenthome.landing.evidence import check_scripts

PACKAGE = json.dumps({"scripts": {"test": "npm run unit", "unit": "node check.js"}})


@pytest.mark.parametrize(
    ("check", "files", "scripts"),
    [
        ("cd ci && X=1 sh -e ./all", {"ci/all": ""}, {"ci/all"}),
        ("timeout 60 bash -euo pipefail $PWD/all", {"all": ""}, {"all"}),
        ("sh all", {"all": ". scripts/unit", "scripts/unit": ""}, {"all", "scripts/unit"}),
        ("make test", {"Makefile": "test:\n\tsh tools/all\n", "tools/all": ""}, {"tools/all"}),
        ("just test", {".justfile": "test:\n  sh tools/all\n", "tools/all": ""}, {"tools/all"}),
        ("npm test", {"package.json": PACKAGE, "check.js": "./app", "app.js": ""}, {"check.js"}),
        ("sh ci.sh", {"ci.sh": "[ $(sh app.sh) = 2 ]", "app.sh": ""}, {"ci.sh"}),
        ("grep -q 2 notes.txt", {"notes.txt": ""}, set()),
    ],
)
def test_a_checks_scripts_are_found_and_not_the_code_that_it_tests(check, files, scripts):
    assert check_scripts.find(check, files, files.get) == scripts
