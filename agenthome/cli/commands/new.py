"""`agenthome new`"""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import agenthome
from agenthome.cli import agent_views
from agenthome.cli.commands import define, options
from agenthome.cli.commands.define import ALLOW, DRY_RUN, argument, command, option
from agenthome.cli.formatting import Output
from agenthome.cli.invocation import Invocation, attach_environment, ignore
from agenthome.errors import InputError

_PROMPT = argument("[PROMPT]", "What the agent must do. Give - to read it from stdin.", None)
_LIKE_AN_OPTION = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?", re.ASCII)


class _TakesText(define._JsonCommand):
    """Takes a word such as `--foo is broken` or `- item` for the prompt, since no option is so."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with_value = {
            name for p in self.params if not getattr(p, "is_flag", True) for name in p.opts
        }
        flags, text, words = list[str](), list[str](), iter(args)
        for word in words:
            if word == "--":
                text += words
            elif not (_LIKE_AN_OPTION.fullmatch(word) or word.partition("=")[0] in with_value):
                text.append(word)
            elif word not in with_value:
                flags.append(word)
            elif (value := next(words, None)) is None:
                return super().parse_args(ctx, [word])  # This says that its value is missing.
            else:
                flags += [word, value]
        return super().parse_args(ctx, [*flags, "--", *text] if text else flags)


@command("new")
def new(
    cli: Invocation,
    words: list[str] | None = _PROMPT,
    issue: int | None = option(
        "--issue NUMBER", "Take the task from this issue on the forge. The work closes it."
    ),
    name: str | None = option("--name NAME", "The agent's name. By default, from the prompt."),
    runtime: str | None = option(
        "--runtime NAME",
        "The program to run, such as claude-code or codex. By default, the one in the settings, "
        "or else the one that is installed.",
    ),
    model: str | None = options.MODEL,
    profile: str = option("--profile PROFILE", "The agent's role.", "developer"),
    attach: bool = option("--attach", "Also attach to its tmux window. Needs a terminal."),
    outputs: list[str] | None = options.OUTPUTS,
    checks: list[str] | None = options.CHECKS,
    allow: list[str] | None = ALLOW,
    goal: str | None = options.GOAL,
    goal_file: str | None = options.GOAL_FILE,
    blueprint: str | None = options.BLUEPRINT,
    repo: list[str] | None = options.REPO,
    home: str | None = options.HOME,
    base: str | None = options.BASE,
    branch: str | None = options.BRANCH,
    reuse_branch: bool = options.REUSE_BRANCH,
    sandbox: bool = options.SANDBOX,
    host: str | None = options.HOST,
    start: bool = option("--start", "Has no effect, since the agent always starts."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Start a new agent on a task.

    This adds an agent with a name from the prompt, assigns the task, and starts
    it. If that fails, nothing is left behind. `agenthome land` later retires it.

    With no prompt and no --issue, this opens your editor or, with --attach,
    gives you an agent to talk to.
    """
    from agenthome.cli import prompt_editor
    from agenthome.cli.commands import settings

    if attach and not sys.stdin.isatty():
        raise InputError("usage", "--attach needs a terminal", "Run the command without --attach.")
    prompt = _given_prompt(cli, words or [], goal, goal_file)
    cli.printer.is_brief = True
    team = cli.team_of(repo)
    silent = cli.team_of(repo, ignore)

    def make(team: "agenthome.Team", prompt: str | None, *, dry_run: bool) -> "agenthome.Agent":
        return team.new(
            prompt,
            issue=issue,
            name=name,
            profile=profile,
            runtime=runtime,
            model=model,
            outputs=outputs or (),
            checks=checks or (),
            allow=allow,
            blueprint=blueprint,
            home=home,
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            sandbox=sandbox,
            host=host,
            dry_run=dry_run,
        )

    needs_editor = prompt is None and issue is None and not attach
    suggested = silent.suggested_settings()
    if needs_editor or suggested:  # Nobody should write or answer for a command that will fail.
        make(silent, "task" if needs_editor else prompt, dry_run=True)
    with _interrupted_by_signals(), ExitStack() as stack:
        if needs_editor:
            prompt = stack.enter_context(prompt_editor.prompt(cli, keep=dry_run))
        if suggested:
            settings.offer_first(cli, repo)
        agent = make(team, prompt, dry_run=dry_run)
    cli.answer({"agents": [agent]}, agent_views.planned(agent) if dry_run else _started(agent))
    if attach and agent.running and not dry_run:
        argv = team.attach_command(agent.name)
        cli.replace_process(argv, os.sep, attach_environment(argv))


define.COMMANDS["new"].cls = _TakesText


def _given_prompt(
    cli: Invocation, words: list[str], goal: str | None, goal_file: str | None
) -> str | None:
    has_goal = goal is not None or goal_file is not None
    if len(words) > 1:
        hint = "Put the whole prompt in quotes. To name the agent, use --name."
        raise InputError("usage", f"this takes one prompt, and got {len(words)}", hint)
    if words and has_goal:
        hint = "Leave out --goal and --goal-file."
        raise InputError("usage", "the prompt was given twice", hint)
    if words:
        return cli.read_goal(words[0], None)
    return cli.read_goal(goal, goal_file) if has_goal else None


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """A closed terminal or a `kill` then removes the half-made agent, as Ctrl-C does."""
    stopping = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for number in stopping:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in stopping:
            signal.signal(number, signal.SIG_DFL)


def _started(agent: "agenthome.Agent") -> Iterator[Output]:
    name = agent.name
    program = f"{agent.runtime}, {agent.model}" if agent.model else agent.runtime
    place = f" on {agent.host}" if agent.host else ""
    ending = "" if agent.running else ", which has already finished"
    yield f"{'Started' if agent.steps else 'Already running:'} {name} ({program}){place}{ending}"
    if agent.activity == "waiting":
        yield f"  answer it   agenthome attach {name}"
    elif agent.running:
        yield f"  watch it    agenthome attach {name}"
    if agent.branch:
        wait = " --wait" if agent.goal and agent.running else ""
        yield f"  land it     agenthome land {name}{wait}"
