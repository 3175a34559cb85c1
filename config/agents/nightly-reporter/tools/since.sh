# Sourced by the commands. Enters the workspace, and sets $range to the commits after $1 and $start to the
# tree before them.
cd "${AGENTD_WORKSPACE:?}"
head=$(git rev-parse --verify HEAD)
since=${1:-24 hours ago}

if ! start=$(git rev-parse --verify --quiet --end-of-options "$since^{commit}"); then
    # Git reads any text as a time, and nonsense as now, which would report a quiet day.
    case $since in
        *ago | yesterday | [0-9][0-9][0-9][0-9]-*) ;;
        *) echo "'$since' is neither a commit here nor a time such as '2 days ago'." >&2; exit 2 ;;
    esac
    start=$(git rev-list --max-count=1 --first-parent --before="$since" HEAD)
fi
range=${start:+$start..}$head
start=${start:-$(git hash-object -t tree /dev/null)}
