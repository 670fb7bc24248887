"""The `git` group. Git runs only in the sandbox, and only git_commit may write there."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from epicd.config.documents.sandbox import GitConfig
from epicd.domain.calls import Preview, Tier
from epicd.domain.errors import ForbiddenError, InvalidError
from epicd.domain.values import Json
from epicd.tools import git_scripts
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.files.diffs import make_visible
from epicd.tools.files.masking import mask_secrets
from epicd.tools.sandbox.commands import CommandRunner, decode, view_and_limits
from epicd.tools.sandbox.options import SandboxSpec

# These override the repository's configuration. Anything else that it makes git run is sandboxed.
_OVERRIDES = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.quotePath": "false",
    "color.ui": "false",
    "i18n.logOutputEncoding": "UTF-8",
    "i18n.commitEncoding": "UTF-8",
    "log.showSignature": "false",
}
_STATES = {"M": "modified", "T": "modified", "A": "added", "D": "deleted", "?": "untracked"}


def _revision(name: str) -> str:
    if not re.fullmatch(r"\w[\w./~^@{}-]*", name):
        raise ValueError("write a commit or a branch, such as main, HEAD~2 or v1..v2")
    return name


def _message(message: str) -> str:
    if not (message := message.removeprefix("\ufeff").replace("\r\n", "\n").strip()):
        raise ValueError("it is blank")
    return message + "\n"


GitPath = Annotated[str, Field(min_length=1, max_length=4096)]
GitRevision = Annotated[str, Field(max_length=200), AfterValidator(_revision)]


class GitStatus(Arguments):
    repository: GitPath = "."
    """The folder of the repository."""


class GitDiff(GitStatus):
    path: GitPath = "."
    """Only this file."""
    staged: bool = False
    """Only staged changes."""
    revision: GitRevision | None = None
    """The commit or branch to compare with."""


class GitLog(GitStatus):
    limit: int = Field(default=20, ge=1, le=1000)
    """How many commits."""
    path: GitPath | None = None
    """Only this file."""
    revision: GitRevision | None = None
    """The branch."""


class GitCommit(GitStatus):
    message: Annotated[str, Field(max_length=100_000), AfterValidator(_message)]
    """The commit message."""
    paths: list[GitPath] = Field(default=["."], min_length=1, max_length=1000)
    """Only these files."""


@dataclass(frozen=True)
class GitTools:
    _commands: CommandRunner

    def group(self) -> ToolGroup:
        return ToolGroup(
            Builtin("git_status", "Show the git status: the branch, and which files changed.", GitStatus, self._status),
            Builtin("git_diff", "Show the git diff of uncommitted changes.", GitDiff, self._diff),
            Builtin("git_log", "Show the git log: the history of recent commits.", GitLog, self._log),
            Builtin("git_commit", "Commit the changes with a message.", GitCommit, self._commit, self._preview),
        )

    async def _status(self, ctx: ToolContext, args: GitStatus) -> Json:
        heading, *entries = (await self._run(ctx, args, git_scripts.STATUS, ["."])).split("\0")[:-1]
        branch = heading.removeprefix("## ").removeprefix("No commits yet on ").partition("...")[0]
        return {"branch": branch, "clean": not entries, "changes": [_change(entry[:2], entry[3:]) for entry in entries]}

    async def _diff(self, ctx: ToolContext, args: GitDiff) -> str:
        script = git_scripts.DIFF if args.staged or args.revision else git_scripts.UNCOMMITTED
        env = {"STAGED": "--cached" if args.staged else "", "REVISION": args.revision or ""}
        return await self._run(ctx, args, script, [args.path], **env) or "There are no changes."

    async def _log(self, ctx: ToolContext, args: GitLog) -> list[Json]:
        env = {"LIMIT": str(args.limit), "REVISION": args.revision or ""}
        fields = (await self._run(ctx, args, git_scripts.LOG, [args.path] if args.path else [], **env)).split("\0")
        keys = ("commit", "author", "email", "date", "message")
        values = list(map(str.strip, fields))
        return [dict(zip(keys, values[at : at + 5], strict=False)) for at in range(0, len(fields) - 1, 5)]

    async def _preview(self, ctx: ToolContext, args: GitCommit) -> Preview:
        base, _, diff = (await self._run(ctx, args, git_scripts.PREVIEW, args.paths)).partition("\n")
        if ctx.call.tier is Tier.APPROVE:
            hidden = (await asyncio.to_thread(mask_secrets, diff, ctx.host.current().redactor)).hidden
            if any("\n" in secret for some in hidden.values() for secret in some):
                raise InvalidError("this commit cannot be put to an approver: whole lines of it look secret")
        return Preview("\n".join(make_visible(line.removesuffix("\r")) for line in diff.split("\n")), base)

    async def _commit(self, ctx: ToolContext, args: GitCommit) -> Json:
        if ctx.call.preview is None:
            raise InvalidError("no diff was made of this commit, as its server was not ready; ask again")
        printed = await self._run(ctx, args, git_scripts.COMMIT, args.paths, SHOWN=ctx.call.preview.base)
        commit, branch, *paths = printed.split("\0")[:-1]
        return {"commit": commit, "branch": branch.removeprefix("refs/heads/"), "files": paths}

    async def _run(self, ctx: ToolContext, args: GitStatus, script: str, paths: list[str], **env: str) -> str:
        """The repository is writable only for the commit script."""
        view, limits = await view_and_limits(ctx)
        folder = _inside(view.root, args.repository)
        chosen = [f":(literal){_inside(folder, path).relative_to(folder)}" for path in paths]
        covered = [str(path.relative_to(folder)) for path in view.masked if path.is_relative_to(folder)]
        author, agent = ctx.server.git or GitConfig(), ctx.run.agent
        settings = _OVERRIDES | {f"user.{key}": value for key, value in author if value}
        env |= {"GIT_DIR": f"{folder}/.git", "GIT_WORK_TREE": str(folder)}
        env |= {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        for index, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        message = args.message if isinstance(args, GitCommit) and script == git_scripts.COMMIT else ""
        files = {
            "/etc/gitconfig": f"[user]\nname = {agent}\nemail = {agent}@epicd.invalid\n",
            "/run/git/masked": "".join(f"{path}\0" for path in covered),
            "/run/git/message": message,
        }
        command = ["/bin/bash", "-c", git_scripts.PRELUDE + script, "git", *chosen]
        done = await self._commands.run(ctx, SandboxSpec(command, view, limits, bool(message), env, files))
        if done.status:
            raise InvalidError(decode(done.stderr[-1500:]).strip() or f"git exited with status {done.status}")
        return decode(done.stdout)


def _inside(folder: Path, name: str) -> Path:
    """This check only gives a clear error. The sandbox is what stops a symlink from escaping."""
    path = Path(os.path.normpath(folder / name))
    if not path.is_relative_to(folder):
        raise ForbiddenError(f'"{name}" is outside {folder}')
    return path


def _change(code: str, path: str) -> Json:
    if "U" in code or code in ("AA", "DD"):
        return {"path": path, "state": "conflicted", "staged": False}
    state = "deleted" if "D" in code else _STATES.get(code.strip()[0], "modified")
    return {"path": path, "state": state, "staged": code[0] not in " ?"}
