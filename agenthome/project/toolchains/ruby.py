"""Bundler, with RSpec, Rails, Rake or minitest."""

import re
import shlex

from agenthome.project.toolchains.definition import Folder, Toolchain

_TESTS = ("test/*_test.rb", "test/test_*.rb", "test/*/test_*.rb", "test/spec_*.rb")
_SPECS = "spec/*_spec.rb"
_RAKE_TASK = (
    r"""TestTask\.(new|create)\s*(do|[{#]|$|\(?\s*[:"']?test\b(?!:))|task\W+test\b(?!:\w)"""
)
_LOAD_ALL = 'Dir["{test,spec}/**/{*_test,test_*,*_spec,spec_*}.rb"].each { |f| require "./#{f}" }'


def detect(folder: Folder) -> Toolchain | None:
    specs = folder.matching(_SPECS)
    tests = [name for name in folder.matching(*_TESTS) if not name.endswith("_helper.rb")]
    evidence = folder.first("Gemfile", *tests, *specs)
    if not evidence:
        return None
    gemspecs = [name for name in folder.matching("*.gemspec") if "/" not in name]
    inputs = (*folder.present("Gemfile", "Gemfile.lock", ".ruby-version"), *gemspecs)
    uses_rspec = (
        folder.has(".rspec")
        or folder.containing("RSpec", "spec/*.rb")
        or any("rspec" in folder.text(name) for name in inputs)
    )
    commands = ["rspec"] if uses_rspec and (specs or not tests) else []
    if tests or not uses_rspec:
        commands += _minitest(folder, bool(tests or specs))
    features = folder.matching("features/*.feature")
    commands += ["cucumber"] if features else []
    if not folder.has("Gemfile"):
        return Toolchain("Ruby", "ruby", evidence, " && ".join(commands), True, is_guess=True)
    commands = [f"bundle exec {command}" for command in commands]
    return Toolchain(
        name="Bundler",
        program="bundle",
        evidence="Gemfile",
        check=" && ".join(commands) or None,
        has_tests=bool(specs or tests or features),
        setup="bundle install",
        inputs=inputs,
        notes=folder.note_unless_tracked("Gemfile.lock"),
        tests_projects_below=False,
        called_as="bundle|rake|rspec|rails|ruby",
    )


def _minitest(folder: Folder, has_files: bool) -> list[str]:
    if folder.has("bin/rails") and folder.has("config/application.rb"):
        return ["rails test"]
    if re.search(_RAKE_TASK, folder.text("Rakefile"), re.MULTILINE):
        return ["rake test"]
    return [shlex.join(["ruby", "-Ilib:test:spec", "-e", _LOAD_ALL])] if has_files else []
