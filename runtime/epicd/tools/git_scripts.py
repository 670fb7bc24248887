"""The `git` group's shell scripts. Values arrive as arguments, variables and files, never as script text."""

# Exclude the daemon's masked files, which git would report as deleted.
PRELUDE = r"""
set -euo pipefail
fail() { echo "$1" >&2; exit 1; }
hash git 2>/dev/null || fail 'git is not installed; run `apt install git` or `dnf install git`'
[ -e "$GIT_DIR" ] || fail "$GIT_WORK_TREE is not a git repository; give \`repository\` the folder that holds .git"
cd "$GIT_WORK_TREE"
mapfile -d '' masked < /run/git/masked
unmasked=("${masked[@]/#/:(exclude,literal)}")
"""

STATUS = r"""git status --porcelain=v1 -z --branch --no-renames --untracked-files=all -- "$@" "${unmasked[@]}" """

DIFF = r"""git diff --no-ext-diff --no-textconv $STAGED ${REVISION:+"$REVISION"} -- "$@" "${unmasked[@]}" """

LOG = r"""
[ "$REVISION" ] || git rev-parse -q --verify HEAD >/dev/null || { git rev-parse --git-dir >/dev/null; exit; }
git log -z -n "$LIMIT" --format=%H%x00%an%x00%ae%x00%aI%x00%B "${REVISION:-HEAD}" -- "$@"
"""

# Write new objects to a scratch repository in /tmp.
_SCRATCH = r"""
objects=$(git rev-parse --path-format=absolute --git-path objects)
format=$(git rev-parse --show-object-format)
env -u GIT_DIR -u GIT_WORK_TREE git init -q --bare --template= --object-format="$format" /tmp/apart
echo "$objects" > /tmp/apart/objects/info/alternates
export GIT_OBJECT_DIRECTORY=/tmp/apart/objects
"""

# Build the tree to commit in a temporary index, leaving the user's index unchanged.
_STAGE = r"""
git=$(git rev-parse --absolute-git-dir)
parent=$(git rev-parse -q --verify HEAD) || parent=
before=${parent:-$(git hash-object -t tree /dev/null)}
export GIT_INDEX_FILE=/tmp/index
[ ! -e "$git/index" ] || cp -p "$git/index" /tmp/index
git add --all -- "$@"
git reset -q "$before" -- . "${@/#:(/:(exclude,}"
[ ${#masked[@]} = 0 ] || git reset -q "$before" -- "${masked[@]/#/:(literal)}"
tree=$(git write-tree)
unset GIT_INDEX_FILE
"""

# Diff outside the repository, whose attributes and configuration could hide a change from the approver.
_SHOW = r"""
cd /tmp/apart
env -u GIT_WORK_TREE GIT_DIR=/tmp/apart git diff-tree -p -M "$before" "$tree"
"""

_CAN_COMMIT = r"""
for mark in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply; do
  [ ! -e "$git/$mark" ] || fail "a merge, rebase, revert or cherry-pick is under way ($mark); finish or abort it first"
done
[ ! -e "$git/index.lock" ] || fail "another git command is running; if none is, remove $git/index.lock"
branch=$(git symbolic-ref -q HEAD) || branch=HEAD
base="$branch $before $tree"
"""

_PRINT_BASE = r"""
[ "$tree" != "$(git rev-parse "$before^{tree}")" ] || fail "there is nothing to commit"
echo "$base"
"""

# Move the branch atomically, and only from the commit that the diff was made against.
_COMMIT = r"""
[ "$base" = "$SHOWN" ] || fail "nothing was committed: the files or the branch changed since the diff was shown"
commit=$(git commit-tree --no-gpg-sign ${parent:+-p "$parent"} -F /run/git/message "$tree")
git update-ref -m "commit: $(head -n 1 /run/git/message)" "$branch" "$commit" "$parent"
git reset -q "$commit" -- "$@" "${unmasked[@]}" || fail "$commit is committed, but the index is behind; run git reset"
printf '%s\0' "$commit" "$branch"
git diff-tree -r -z --name-only "$before" "$tree"
"""

UNCOMMITTED = _SCRATCH + _STAGE + _SHOW
PREVIEW = _SCRATCH + _STAGE + _CAN_COMMIT + _PRINT_BASE + _SHOW
COMMIT = _STAGE + _CAN_COMMIT + _COMMIT
