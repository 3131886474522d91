from agenthome.landing.evidence import recognise

TESTS = """
    test.js test_a.py pkg/a_test.go src/a.test.ts src/a.spec.tsx src/__tests__/a.js tests.py
    src/test/java/A.java app/src/androidTest/A.kt spec/a_spec.rb test/a_test.exs pkg/testdata/in
    Shop.Tests/Cart.cs src/CartTest.php src/__snapshots__/a.snap t/basic.t src/tests.rs
    conftest.py tox.ini web/jest.config.js .mocharc.yml phpunit.xml.dist .rspec
"""
LOOKALIKES = """
    src/latest.py contest/a.go src/Attest.java tests/README.md src/testing.py
    app/snapshots/store.py spec/openapi.yaml
"""


def test_the_usual_names_of_tests_and_none_that_only_look_like_them():
    paths = (TESTS + LOOKALIKES).split()
    assert list(filter(recognise.is_about_tests, paths)) == TESTS.split()
