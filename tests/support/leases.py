"""A sample lease, and the changes that an agent may make under it."""

LEASE = {
    "repo_root": ".",
    "allowed_write": ["src/", "tests/", "package.json", "café/"],
    "forbidden": [".env", "src/secrets/", ".git/", "node_modules/"],
    "max_untracked": 1,
}
C = "git commit --no-verify -qm x"
ODD = 'docs/ a"b\n\udce9*'

# What the agent does, and a word from the reason for each path that is then a violation.
CHANGES = {
    "nothing": ("", {}),
    "inside": (f"echo x > src/app.py; echo > package.json; git add .; {C}; echo y > src/new", {}),
    "a commit": (f"echo x > README.md; {C} -a", {"README.md": "outside"}),
    "a commit, undone": (f"echo x > README.md; {C} -a; git revert --no-edit HEAD", {}),
    "forbidden, then deleted": (
        f"echo x > .env; git add -f .env; {C}; git rm -q .env; {C}",
        {".env": "history"},
    ),
    "forbidden, added in a merge": (
        f"""git switch -qc s; {C} --allow-empty; git switch -q ana; git merge --no-ff --no-commit s
        echo x > .env; git add -f .env; {C}; git rm -q .env; {C}""",
        {".env": "history"},
    ),
    "forbidden wins": ("mkdir src/secrets; echo x > src/secrets/k", {"src/secrets/k": "forbidden"}),
    "index only": (
        "echo x > README.md; git add .; echo hello > README.md",
        {"README.md": "outside"},
    ),
    "a working file": ("echo x > docs/guide.md", {"docs/guide.md": "outside"}),
    "untracked, outside": ("mkdir web; echo > web/package.json", {"web/package.json": "outside"}),
    "too many untracked": (
        "mkdir src/d; echo > src/d/1; echo > src/d/2",
        {"src/d/1": "max_untracked", "src/d/2": "max_untracked"},
    ),
    "renamed in": (f"git mv README.md src/; {C}", {"README.md": "outside"}),
    "renamed out": ("git mv src/app.py docs/", {"docs/app.py": "outside"}),
    "a deletion": ("rm README.md", {"README.md": "outside"}),
    "a mode": (f"chmod +x README.md; {C} -a", {"README.md": "outside"}),
    "a submodule": (
        f"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),dep; mkdir dep; {C}",
        {"dep": "outside"},
    ),
    "assume-unchanged": (
        "git update-index --assume-unchanged README.md .gitignore; echo x > README.md",
        {"README.md": "outside"},
    ),
    "skip-worktree": (
        "git update-index --skip-worktree README.md; rm README.md",
        {"README.md": "outside"},
    ),
    "ignored and forbidden": ("echo x > .env; echo x > a.log", {".env": "forbidden"}),
    "a link named like a folder": ("ln -s src node_modules", {"node_modules": "forbidden"}),
    "a link inside": ("ln -s app.py src/link", {}),
    "a link out of the lease": ("ln -s ../README.md src/link", {"src/link": "a link"}),
    "a link out of the worktree": (
        f"ln -s /etc src/l; git add .; {C}",
        {"src/l": "outside the worktree"},
    ),
    "its own copy of the lease": (
        f"echo {{}} > agent-lease.json; echo x > README.md; {C} -a",
        {"agent-lease.json": "outside", "README.md": "outside"},
    ),
    "on its branch, from a side branch": (
        f"echo x > README.md; {C} -a; git switch -qc side main",
        {"README.md": "outside"},
    ),
    "odd names": (
        f"""mkdir café; echo > 'café/a b'; echo > '{ODD}'; git add .; {C}; echo > ':(top)x'""",
        {ODD: "outside", ":(top)x": "outside"},
    ),
}


def verdict(team, name="ana", **options):
    return {v.path: v.reason for v in team.check_lease(name, **options).violations}
