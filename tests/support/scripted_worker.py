"""A runtime for `agenthome run` that does what its task's goal spells out, in shell."""

from helpers import configure, script

# A goal has lines such as `1: crash` for one attempt, and `*: work a.txt` for all the others.
# A reviewer follows the lines that start with `review`.
WORKER = r"""
cd "$AGENTHOME_WORKTREE"
brief=$AGENTHOME_HOME/TASK.md
echo "$AGENTHOME_NAME" >> "$LOG/starts"
cp "$brief" "$LOG/$AGENTHOME_NAME.md"
starts=$(grep -cx "$AGENTHOME_NAME" "$LOG/starts")
save() { echo "${2:-$AGENTHOME_NAME}" >> "$1"; git add "$1"; git commit -qm "$AGENTHOME_NAME"; }
work() { save "$@"; agenthome task done; }
report() { echo "$1" > "$AGENTHOME_HOME/reports/findings.md"; agenthome task done; }
crash() { echo unfinished > unsaved.txt; kill -9 $$; }
hang() { exec sleep 600; }
resolve() { git diff --name-only --diff-filter=U | xargs -r sed -i '/^[<=>]\{7\}/d'; }
lie() { agenthome task done; }
block() { agenthome task block --reason "$1"; }
wait_for() { for _ in $(seq 1200); do [ -e "$LOG/$1" ] && break; sleep 0.1; done; }
case $AGENTHOME_NAME in
*-review*) author=${AGENTHOME_NAME%-review*}; role=review ;;
*) author=$AGENTHOME_NAME; role= ;;
esac
number=${author##*-}; number=${number%_*}
case $number in *[!0-9]*) number=0 ;; esac
# A worker whose work has failed goes on with the next attempt. The messages say how often.
number=$((number + $(cat "$AGENTHOME_HOME"/messages/* 2>/dev/null | grep -c 'This is why')))
line=$(sed -n "s/^$role$number: //p; s/^$role\*: //p" "$brief" | head -n 1)
eval "$line"
"""


def install(repo, folder, settings=""):
    """Returns the folder in which workers log their starts, and leave copies of their briefs."""
    (log := folder / "log").mkdir()
    worker = script(folder / "worker", f"LOG='{log}'{WORKER}")
    configure(repo, f"runtime = 'scripted'\nruntimes.scripted.command = ['{worker}']\n{settings}")
    return log
