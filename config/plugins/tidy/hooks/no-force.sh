if grep -q 'git push[^"]* --force'; then
    echo "Push a new commit instead of forcing." >&2
    exit 2
fi
