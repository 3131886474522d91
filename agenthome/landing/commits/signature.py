"""Git's setting `merge.verifySignatures`."""

from agenthome.errors import CheckError
from agenthome.git import gitconfig, refs
from agenthome.git.runner import git
from agenthome.project.context import Context


def require_if_set(context: Context, commit: str, whose: str, *, into: str | None = None) -> None:
    """Refuse a commit that `git merge` would refuse. One that `into` has already is not merged."""
    if not gitconfig.is_true(context.git_config.get("merge.verifysignatures")):
        return
    if into and refs.is_ancestor(context.repo, commit, into):
        return
    # Unlike `git verify-commit`, a merge wants a key that is trusted.
    level = {"gpg.minTrustLevel": context.git_config.get("gpg.mintrustlevel", "marginal")}
    verified = git(context.repo, "verify-commit", commit, config=level, check=False)
    if not verified.ok:
        raise CheckError(
            "unsigned_commit",
            f"merge.verifySignatures is on, and {whose}'s commit {commit[:10]} has no signature "
            "that git trusts",
            "Have it signed with a trusted key, as `git commit --amend --no-edit -S` does.",
            output=verified.stderr.strip(),
        )
