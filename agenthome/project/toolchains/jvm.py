"""Maven and Gradle."""

from agenthome.project.toolchains.definition import Folder, Toolchain, ours

_GRADLE = ("settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle")
MANIFESTS = ("pom.xml", *_GRADLE)
_SOURCES = ("java", "kt", "groovy", "scala")


def detect(folder: Folder) -> Toolchain | None:
    script = folder.first(*_GRADLE)
    has_pom = folder.has("pom.xml")
    if script and (not has_pom or (folder.ci_runs("gradle") and not folder.ci_runs("mvn"))):
        # Kotlin Multiplatform has no `test` task.
        task = "check" if folder.matching("*src/commonTest/*", "*src/jvmTest/*") else "test"
        return _toolchain(folder, "Gradle", "gradle", script, f"--no-daemon {task}")
    if not has_pom:
        return None
    # Only `verify` runs integration tests.
    phase = "verify" if "maven-failsafe-plugin" in folder.text("pom.xml") else "test"
    return _toolchain(folder, "Maven", "mvn", "pom.xml", f"-B {phase}")


def _toolchain(folder: Folder, name: str, program: str, evidence: str, words: str) -> Toolchain:
    command, wrapper = program, f"{program}w"
    if folder.has(wrapper):
        # One that was committed on Windows is not executable.
        command = f"./{wrapper}" if folder.tracked[wrapper] == "100755" else f"bash ./{wrapper}"
        program = "java"
    places = ("*src/test/*", "*src/commonTest/*", "*src/jvmTest/*", "test/*", "tests/*")
    tests = ours(folder.matching(*(f"{place}.{kind}" for place in places for kind in _SOURCES)))
    check = f"{command} {words}"
    return Toolchain(name, program, evidence, check, bool(tests), called_as=f"{wrapper}?")
