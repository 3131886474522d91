"""Which long tests only repeat another, on a further runtime, toolchain, host or input.

On a slow machine, all the tests take longer than CI may. So CI runs these last, until a deadline.
"""

BY_PARAMETER = {
    "runtime": ("codex", "codex with hooks", "gemini", "opencode", "opencode, by wildcard", "pi"),
    "toolchain": ("Poetry", "pip", "yarn", "Cargo", "Go"),
    "kind": ("podman", "kubernetes"),
    "isolated_kind": ("kubernetes",),
    "source": ("spare",),
    "style": ("merge", "rebase"),
    "hub": ("ghes-3.19",),
    "left_open": (("!",), ("/model", "Enter")),
}


def is_variant(item):
    if not item.get_closest_marker("slow") or item.get_closest_marker("every_variant"):
        return False
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return any(value in BY_PARAMETER.get(name, ()) for name, value in parameters.items())
