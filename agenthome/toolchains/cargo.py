"""Cargo."""

from agenthome.toolchains.definition import Folder, Toolchain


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
        inputs=(
            "**/Cargo.toml" if is_workspace else "Cargo.toml",
            *filter(folder.has, ["Cargo.lock"]),
        ),
        check=f"cargo test{locked}{' --workspace' if is_workspace else ''}",
        has_tests=bool(folder.matching("tests/*.rs", "*/tests/*.rs")),
        allow=tuple(f"cargo {verb} *" for verb in ("test", "check", "build", "clippy", "fmt")),
        notes=folder.note_unless_tracked("Cargo.lock"),
    )
