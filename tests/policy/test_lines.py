"""The verdicts on shell lines, under three policies."""

import pytest

from ports.sandbox import Profile
from tests.policy.deciding import Project

POLICIES = {
    "standard": {
        "allow": [
            *("bash(make test *)", "bash(ln *)", "bash(mkdir *)", "bash(git add *)", "bash(git commit *)"),
            *("bash(PYTHONPATH=src pytest *)", "bash(env *)", "bash(xargs *)", "write_file(out/**)"),
        ]
    },
    "auto": {"deny": ["bash(git push *)", "bash(rm *)", "read_file(.env)", "edit_file(*.lock)"]},
    "readonly": {},
}
# The outcomes in standard, auto and readonly. Then the lines, one to a row, with ⏎ for a newline.
TABLE = r"""
== allowed allowed allowed
git log | head -5
git log --oneline -n 5 --format='%h %s'
git status
git status --short && git diff --stat
git diff
git diff HEAD~1 -- src
git --no-pager diff --cached
git -C src log -3
git show HEAD:src/a.py
git branch -a
git branch --show-current
git stash list
git stash show -p
git stash show --stat 'stash@{1}'
git remote get-url origin
git log -L1,5:f
xxd f
xxd -l 64 f | head
test -f .env
ls -la .env
stat .env
git check-ignore .env
git blame -L1,5 a.py
git grep -n push
git log --grep push
git ls-files | xargs wc -l
ls
ls -la src
ls *.py
ls src/{a,b}.py
ls src/*/
cat a.py b.py
cat 'a b' "c d" e\ f
cat shortcut/c.py
cat é.txt
c'a't f
\cat f
head -n 20 f; tail -n +3 f
grep -rn x src
grep -rn --include=*.py -e -x src
grep -E 'a|b$' f
grep "a\|b$" f
grep .env f
grep -c x f || true
rg x
rg -n -g '*.py' 'def \w+' src
find . -name '*.py'
find src -type f \( -name '*.py' -o -name '*.c' \) -not -path '*/x/*' | sort | head
find src -name '*.py' -exec wc -l {} +
find src -name '*.py' -exec grep -l x {} \;
find src -name '*.py' -print0 | xargs -0 grep -n x
find src -type f | xargs -I{} cat {}
sed -n 1,20p f
sed -n '/^def /,/^$/p;10q' f
sed -E 's/[a-z]+/X/g' f
awk -F: '$2 > 3 {print $1}' f
jq -r '.items[].name' f
sort f | uniq -c | sort -rn
cut -d, -f1 f | tr a-z A-Z
diff -u a.py b.py
diff <(sort a.py) <(sort b.py)
wc -l < f
wc -l f 2>/dev/null
ls >/dev/null 2>&1
ls &>/dev/null
echo oops >&2
echo oops > /dev/stderr
ls # rm -rf src; $(touch x)
# first⏎ls⏎⏎pwd
ls \⏎  -la
ls |⏎  wc -l
cat <<'E'⏎$(rm x) `rm x`⏎E
cat <<'E' | wc -l⏎rm x⏎E
cat <<E⏎in $PWD⏎E
wc -c <<< 'rm x'
echo 'git push'
echo $HOME
echo "files: $(ls | wc -l)"
echo `pwd`
echo $((1 + 2))
printf '%s\n' a b
cd src && cat a.py
cd src && cat ../f
cd src && cd deep && cat ../../f
(cd src && ls) && cat f
cd src; ls
cd src || exit 1; ls
for f in *.py; do wc -l "$f"; done
for f in a.py b.py; do echo "== $f"; head -3 $f; done
for d in src out; do (cd $d && ls); done
if [ -f f ]; then cat f; else echo none; fi
[[ -d src ]] && ls src
test -e f && echo yes
[[ $x == a ]] && pwd
while IFS= read -r line; do echo "$line"; done < f
{ ls; pwd; } | wc -l
! grep -q x f
set -euo pipefail; ls
n=3; echo $n
LC_ALL=C sort f
env LC_ALL=C sort f
timeout 5 nice -n 3 cat f
time ls
command -v python3
command ls
bash -c 'ls | wc -l'
sh -c "cat f"
== allowed allowed denied
make test
make test X=1 -j4
cd src && make test 2>&1
make test 2>&1 | tail -20
make test >/dev/null; pwd
make test &
make test *.py
make test "$(cat f)"
CI=1 timeout 60 make test
bash -ec 'cd src && make test'
ls | xargs make test
PYTHONPATH=src pytest -x
echo hi > out/a
make test >> out/log 2>&1
make test | tee out/log
make test > /tmp/log
make test 2>&1 | tee /tmp/out.log
cd out && echo hi > a
cat > out/a <<'E'⏎rm x⏎E
mkdir -p out/x && cd out/x && echo hi > a
cat f && ln -s f g
== allowed ask denied
git add -A && git commit -m 'git push'
git commit -m "$(cat <<'E'⏎Fix it (don't ask)⏎E⏎)"
git -c user.name=me commit -m x && git log -1
== ask allowed denied
cd . && touch x
make testing
make install
make test; touch x
make test⏎touch x
make test & touch x
make test $(touch x)
make test `touch x`
cat <(touch x)
cat <<E⏎$(touch x)⏎E
./ls
/bin/ls
./make test
./env ls
printenv
env touch x
env -i make test
ls | xargs touch
find . -exec touch {} +
bash -c 'touch x'
bash -lc ls
bash script.sh
source .venv/bin/activate && pytest
python3 - <<'E'⏎print("git push")⏎E
python3 - <<'E' 2>&1 | tail -5⏎print(1)⏎E
uv run pytest $args
"$VENV/bin/python" -V
X=1 make test
PATH=. ls
PATH=.; ls
export PATH=.; ls
for PATH in .; do ls; done
read PATH; ls
LD_PRELOAD=./x.so ls
env LD_PRELOAD=./x.so ls
GIT_DIR=x git log
PYTHONPATH=other pytest
echo "$KEY"
echo ${x:=1}
i=0; i=$((i + 1))
ls() { touch x; }; ls
case $1 in a|b) ls;; *) pwd;; esac
a=(1 2); echo "${a[0]}"
printf -v PATH .
test -v x
echo hi > notes.txt
echo hi >notes.txt >/dev/null
> notes.txt
ls >& notes.txt
ls | tee notes.txt
echo hi > "$f"
cd out; echo hi > a
cd out || echo hi > a
true || cd out && echo hi > a
! cd out && echo hi > a
ls | cd out && echo hi > a
(cd out) && echo hi > a
cd out && ls & echo hi > a
echo hi 1<f >/dev/stdout
ln -s ../f out/l && echo hi > out/l
echo > out/-o
echo > out/HEAD; cd out && git status
for IFS in x; do ls; done
[[ $x -eq 1 ]]
sort -o f f
sort -ro f f
sort --out=f f
sort --compress-program=sh f
uniq a.py b.py
uniq *.py
xxd f g
xxd -r f
xxd -ps f g
xxd f -p
git stash show --ext-diff
ln -s "$PWD/f" /tmp/l && echo x > /tmp/l
find . -delete
find . -fprint f
find -L . -name x
sed -i s/a/b/ f
sed -n 'w x' f
sed 's/a/b/w x' f
sed 's/a/b/e' f
sed '1e touch x' f
sed -n -e p -e 'r ../outside' f
awk 'BEGIN {system("touch x")}'
awk '{print > "x"}' f
jq -n env
rg --pre ./x y
rg -z y
grep -f../outside f
tail -f f
wc --files0-from=f
date -s now
git diff --output=x
git diff --outp=x
git diff --ext-diff
git grep -O x
git --git-dir=x log
git -C .. log
cat ../outside
cat escape/outside
cat leak.txt
cat *.txt
cat ~/a
cat {f,../outside}
cat state/journal.db
cat /proc/self/cwd/f
wc -l < ../outside
cat $f
cat "$(echo ../outside)"
echo ../outside | xargs cat
find . -name '*.txt' | xargs cat
find . -name '*.txt' -exec cat {} +
grep -R x .
echo ../*
ls .*
cd .. && cat outside
cd && ls
cd - && ls
cd escape && ls
cd src; cat ../f
cd shortcut/.. && cat ../f
CDPATH=.. cd home && ls
for i in 1 2; do cat ../f; cd src; done
for f in f; do f=../outside; cat $f; done
ln -s ../outside l && cat l
cat l | ln -s ../outside l
make test; sort *.py
== ask ask denied
git checkout -b x
git stash
git branch -D x
git add . && make test
git commit -m x > out/log
git $x
git "$x" origin
$x
$(echo rm) x
r? x
"$x"rm y
echo 'rm x' | sh
bash <<'E'⏎rm x⏎E
bash -c "$x"
eval "$x"
source <(echo rm x)
echo push | xargs git
ls | xargs -I{} sh -c 'cat {}'
git -c core.pager=x log
git -c alias.p=push p
GIT_PAGER='rm x' git log
BASH_ENV=x bash -c ls
alias l=rm
x='a[$(rm x)]'; echo $((x))
echo ${x@P}
echo 'open
make te\⏎st2
ls >&'$(rm x)'
{r,x}"m" x
IFS=x; for c in rmxy; do $c; done
== ask denied denied
rm x
ls; rm x
ls | rm
/bin/rm x
'r'm x
r\m x
$'rm' x
command {rm,x}
X=1 rm x
>/dev/null rm x
echo $(rm x)
echo "a `rm x`"
echo ${x:-$(rm x)}
x=$(rm x)
cat <(rm x)
cat <<E⏎`rm x`⏎E
cat <<E⏎  $(rm x)⏎E
for f in *; do rm "$f"; done
for c in ls rm; do $c x; done
while true; do rm x; done
if true; then rm x; fi
case a in a) rm x;; esac
f() { rm x; }
[[ -n $(rm x) ]]
time rm x
env A=1 rm x
env -S 'rm x'
timeout -s KILL 5 nohup rm x
command rm x
exec rm x
sudo -u me rm x
watch 'rm x'
ls | xargs -n1 rm
find . -exec rm {} +
find . -execdir sh -c 'rm "$1"' _ {} \;
bash -c 'rm x'
bash -c "bash -c 'rm x'"
eval rm x
trap 'rm x' EXIT
git push
git -C . push origin
git -c a=b --no-pager push
uv run git push
echo x > a.lock
git cat-file -p HEAD:.env
cd src && ls | tee a.lock
== allowed denied allowed
cat .env
cd src && head ../.env
wc -c < .env
git show HEAD:.env
git log -L1,5:.env
git log -p -- .env
git blame .env
xxd .env
== denied denied denied
echo x > ../outside
echo x > leak.txt
echo x >> .git/config
echo x > .agentd/config.toml
ls | tee state/journal.db
cd .. && echo x > outside
echo x > /dev/tcp/localhost/1
"""


def cases():
    for row in TABLE.strip().split("\n"):
        if row.startswith("== "):
            outcomes = row.split()[1:]
        else:
            yield pytest.param(row.replace("⏎", "\n"), outcomes, id=row)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("lines"))


@pytest.mark.parametrize(("line", "outcomes"), list(cases()))
async def test_a_line_in_each_policy(project, line, outcomes):
    verdicts = [await project.verdict("bash", line, mode, **rules) for mode, rules in POLICIES.items()]
    assert [verdict.outcome for verdict in verdicts] == outcomes, verdicts


async def test_a_rule_for_the_first_command_does_not_approve_the_chain(project):
    assert await project.outcome("bash", "cd . && touch x", allow=["bash(cd *)"]) == "ask"


@pytest.mark.parametrize(
    ("rule", "line", "outcome"),
    [
        ("git push --force *", "git push origin main --force", "denied"),
        ("git push --force *", "git push origin main", "allowed"),
        ("git push *", "git stash push", "allowed"),
        ("git push *", "git -P stash push", "allowed"),
        ("git push *", "/usr/lib/git-core/git-push", "denied"),
        ("npm publish *", "npm --silent publish", "denied"),
        ("npm publish *", "npm --prefix x publish", "ask"),
        ("npm publish *", "npm run $x", "allowed"),
        ("touch*", "touch a b", "denied"),
        ("sudo *", "timeout 1 sudo ls", "denied"),
        ("xargs *", "ls | xargs echo", "denied"),
        ("rm -rf ~", "rm -rf ~", "denied"),
        ("A=1 make *", "A=1 make", "denied"),
    ],
)
async def test_a_restriction_takes_the_wider_reading(project, rule, line, outcome):
    settings = {"deny": [f"bash({rule})"], "profile": Profile(git_writes=True, network=True)}
    assert await project.outcome("bash", line, "auto", **settings) == outcome


@pytest.mark.parametrize(
    ("rule", "line", "outcome"),
    [
        ("rm tmp/*", "rm tmp/a", "allowed"),
        ("rm tmp/*", "rm tmp/a src", "ask"),
        ("rm tmp/*", "rm tmp/$x", "ask"),
        ("make test", "ls | xargs make test", "ask"),
        ("find *", "find . -delete", "allowed"),
        ("find *", "find . -exec touch x +", "ask"),
        ("find *", "x='-exec touch x ;'; find . $x", "ask"),
        ("bash *", "bash -c 'touch x'", "ask"),
        ("export *", "export PATH=.; ls", "ask"),
        ("export PATH=bin", "export PATH=bin; ls", "allowed"),
        ("env -i make *", "env -i make", "allowed"),
        ("git gc *", "git -C .. gc", "ask"),
        ("*", "touch $X > notes.txt", "allowed"),
    ],
)
async def test_a_permission_takes_the_narrower_reading(project, rule, line, outcome):
    assert await project.outcome("bash", line, allow=[f"bash({rule})"]) == outcome


@pytest.mark.parametrize(
    "line",
    ["a|" * 60_000, "echo " + "$(" * 5000 + ")" * 5000, "sudo -a " * 5000 + "x", "ls;" * 40_000],
    ids=range(4),
)
async def test_a_line_that_is_too_much_to_read_needs_approval(project, line):
    assert await project.outcome("bash", line, "auto", deny=["bash(rm *)"]) == "ask"


async def test_a_long_script_in_a_here_document_is_no_doubt(project):
    line = "python3 - <<'E'\n" + "print('$(x)')\n" * 8000 + "E"
    assert await project.outcome("bash", line, "auto", deny=["bash(rm *)"]) == "allowed"
