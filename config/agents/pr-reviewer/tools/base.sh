# Sourced by the commands. Enters the workspace, and sets $fork to the commit where the branch left its base.
cd "${AGENTD_WORKSPACE:?}"
git rev-parse --git-dir >/dev/null

base=${1:-}
if [ -z "$base" ]; then
    for candidate in origin/HEAD origin/main origin/master main master; do
        if git rev-parse --verify --quiet "$candidate" >/dev/null; then
            base=$candidate
            break
        fi
    done
fi
if ! fork=$(git merge-base -- "$base" HEAD 2>/dev/null); then
    echo "No common commit with '${base:-main}'. Name the base branch; a shallow clone needs more history." >&2
    exit 2
fi
