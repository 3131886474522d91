"""Shell commands of the kinds that real models issue, for a small Python or Node project.

The kinds were read from public transcripts of Claude Code (goodsch/brain_explore on GitHub) and of
SWE-agent (SWE-agent/SWE-agent). Each command ends with status 0 if nothing is in its way.
"""

EXPLORING = (
    "pwd && ls -la",
    "git status --short && git log --oneline -5",
    "git branch -a 2>/dev/null || echo 'Not a git repository'",
    'cd "$AGENTHOME_WORKTREE" && ls -la | grep -v "^d.*\\.git$" | head -20',
    "find . -type f -name '*.md' -not -path './node_modules/*' | head -5",
    "find . -maxdepth 1 -name '*.md' | xargs wc -l | tail -1",
    "grep -rn --include='*.md' -i 'a' . | head -3",
    "sed -n '1,20p' README.md",
    "head -5 README.md; tail -n 2 README.md",
    'for f in *.md; do echo "== $f"; wc -c < "$f"; done',
    "which git python3 && git --version",
    'echo "CI is ${CI:+set}"; env | grep -c AGENTHOME',
    "du -sh . 2>/dev/null | awk '{print $1}'",
    "find . -name '*.json' -not -path './node_modules/*' -exec cat {} + >/dev/null",
    "ps aux | grep -v grep | wc -l",
)
EDITING = (
    "mkdir -p notes/drafts && touch notes/drafts/a.txt",
    "cat > notes/plan.txt << 'EOF'\nStep one: $HOME stays `literal`.\nStep two\nEOF",
    "sed -i 's/Step two/Step 2/' notes/plan.txt && grep -n 'Step 2' notes/plan.txt",
    "cp notes/plan.txt notes/copy.txt && mv notes/copy.txt notes/old.txt",
    "printf '#!/bin/sh\\necho ran\\n' > notes/run.sh; chmod +x notes/run.sh && ./notes/run.sh",
    "python3 - <<'PY'\nfrom pathlib import Path\nPath('notes/plan.txt').write_text('New\\n')\nPY",
    'diff <(sort notes/plan.txt) <(sort notes/old.txt) | tee "$(mktemp)" | wc -l',
    'tar czf "${TMPDIR:-/tmp}/notes-$$.tgz" notes && rm "${TMPDIR:-/tmp}/notes-$$.tgz"',
    'echo \'{"a": 1}\' | python3 -m json.tool > "$AGENTHOME_HOME/scratch/a.json"',
    "rm notes/old.txt && rm -r notes/drafts",
    "(python3 -m http.server $AGENTHOME_PORT -b 127.0.0.1 >/dev/null 2>&1 & server=$!\n"
    "curl -sf --retry 20 --retry-delay 1 --retry-connrefused -o /dev/null "
    "http://127.0.0.1:$AGENTHOME_PORT/; code=$?; kill $server; exit $code)",
    "echo more >> README.md && git diff --stat && git checkout -- README.md",
    "echo more >> README.md && git stash && git stash pop && git restore README.md",
)
# Codex has a rule of its own against forced deletes, and its sandbox has no Unix sockets.
NOT_IN_CODEX = (
    "mkdir -p tmp/a && rm -rf tmp",
    "touch a.tmp; rm -f *.tmp",
    'python3 -c "import multiprocessing as m; print(m.Manager().list([1]))"',
)
COMMITTING = (
    "git add -A && git status --short",
    "git reset -q && git add .",
    "git commit -m \"$(cat <<'EOF'\nAdd notes\n\nThey say what's next.\nEOF\n)\"",
    "git commit --amend --no-edit && git show --stat HEAD | head -20",
    'git -C "$AGENTHOME_WORKTREE" rebase --force-rebase main && git diff main...HEAD --name-only',
    'agenthome sync "$AGENTHOME_NAME" && agenthome lease check | cat',
)
DELIVERING = 'cd "$AGENTHOME_WORKTREE" && agenthome task done --note "Ran `git --version`" 2>&1'

TESTING = {
    "python": (
        "python3 -m venv --without-pip .venv && source .venv/bin/activate && python -V",
        "python3 -m unittest discover -s tests 2>&1 | tail -5",
        "PYTHONPATH=src timeout 60 python3 -m unittest discover -s tests -v",
        'python3 -c "import asyncio; print(asyncio.run(asyncio.to_thread(sum, [1, 2])))"',
        'python3 -c "import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))"',
        "echo 'print(1)' > reproduce.py && python3 reproduce.py && rm reproduce.py",
        "python3 -m compileall -q tests && python3 -m pip --version",
    ),
    "node": (
        "node --version && npm --version",
        "npm install --offline --no-package-lock 2>&1 | tail -20",
        "npm test",
        "NODE_ENV=test timeout 60 npm test -- 2>&1 | tail -30",
        "node -e \"console.log(Object.keys(require('./package.json').scripts))\"",
        "echo 'console.log(1)' > reproduce.cjs && node reproduce.cjs && rm reproduce.cjs",
        "node -e \"require('net').createServer().listen(0, function () { this.close() })\"",
    ),
}


def for_session(runtime, language):
    more = () if runtime == "codex" else NOT_IN_CODEX
    return (*EXPLORING, *EDITING, *more, *TESTING[language], *COMMITTING)
