"""Maven and Gradle."""

from agenthome.project.toolchains.definition import Folder, Toolchain, ours

_GRADLE = ("settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle")
MANIFESTS = ("pom.xml", *_GRADLE)
_SOURCES = ("java", "kt", "groovy", "scala")


def detect(folder: Folder) -> Toolchain | None:
    script = folder.first(*_GRADLE)
    if not folder.has("pom.xml"):
        return _gradle(folder, script) if script else None
    if script and folder.ci_runs("gradle") and not folder.ci_runs("mvn"):
        return _gradle(folder, script)
    # Only `verify` runs integration tests.
    phase = "verify" if "maven-failsafe-plugin" in folder.text("pom.xml") else "test"
    return _toolchain(folder, "Maven", "mvn", "pom.xml", f"-B {phase}")


def _gradle(folder: Folder, script: str) -> Toolchain:
    # Kotlin Multiplatform has no `test` task.
    task = "check" if folder.matching("*src/commonTest/*", "*src/jvmTest/*") else "test"
    return _toolchain(folder, "Gradle", "gradle", script, f"--no-daemon {task}")


def _toolchain(folder: Folder, name: str, program: str, evidence: str, words: str) -> Toolchain:
    command, wrapper = program, f"{program}w"
    if folder.has(wrapper):
        # One that was committed on Windows is not executable.
        command = f"./{wrapper}" if folder.tracked[wrapper] == "100755" else f"bash ./{wrapper}"
        program = "java"
    places = ("*src/test/*", "*src/commonTest/*", "*src/jvmTest/*", "test/*", "tests/*")
    tests = ours(folder.matching(*(f"{place}.{kind}" for place in places for kind in _SOURCES)))
    check = f"{command} {words}"
    return Toolchain(name, program, evidence, check, bool(tests), allow=(f"{check} *",))
