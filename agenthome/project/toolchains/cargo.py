"""Cargo."""

from agenthome.project.toolchains.definition import Folder, Toolchain, ours

# `#[test]`, `#[tokio::test]` and the like, or an example in a doc comment.
_A_TEST = r"#\[[[:alnum:]_:]*test(_case)?[](]|^[[:space:]]*//[/!].*assert(_eq)?!"


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has("Cargo.toml"):
        return None
    is_workspace = "workspace" in folder.data("Cargo.toml")
    locked = " --locked" if folder.has("Cargo.lock") else ""
    return Toolchain(
        name="Cargo",
        program="cargo",
        evidence="Cargo.toml",
        setup=f"cargo fetch{locked}",
        inputs=("**/Cargo.toml" if is_workspace else "Cargo.toml", *folder.present("Cargo.lock")),
        check=f"cargo test{locked}{' --workspace' if is_workspace else ''}",
        has_tests=bool(ours(folder.containing(_A_TEST, "*.rs"))),
        notes=folder.note_unless_tracked("Cargo.lock"),
    )
