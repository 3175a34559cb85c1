"""Random shell lines, and a bench that runs them in bash to see what they really do."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

# In a production, ⟨x⟩ is a choice from the list x.
GRAMMAR = {
    "line": [
        *["⟨command⟩", "⟨command⟩⟨join⟩⟨line⟩"] * 6,
        *(
            "(⟨line⟩)⟨join⟩⟨command⟩",
            "{ ⟨line⟩; }⟨redirect⟩",
            "! ⟨line⟩",
            "time ⟨line⟩",
            "⟨command⟩ # ⟨line⟩",
        ),
        *("if ⟨command⟩; then ⟨line⟩; fi", "for v in ⟨word⟩ ⟨file⟩; do ⟨line⟩; done", "v=⟨word⟩; ⟨line⟩"),
        *("cat <<E\n⟨word⟩\nE\n⟨line⟩", "cat <<'E' | ⟨simple⟩\n⟨off⟩\nE", "cat <<-E\n\t⟨word⟩ ⟨off⟩\n\tE"),
        *("cd ⟨directory⟩⟨join⟩⟨line⟩", "cd ⟨directory⟩⟨join⟩echo x > ⟨file⟩", "[[ -n ⟨word⟩ ]] && ⟨line⟩"),
    ],
    "join": [" && ", " && ", " || ", "; ", " | ", "\n", " & ", " |\n", " \\\n && "],
    "command": [
        *["⟨simple⟩"] * 5,
        "⟨simple⟩⟨redirect⟩",
        "⟨simple⟩⟨redirect⟩",
        "⟨wrapper⟩ ⟨command⟩",
        "⟨script⟩",
    ],
    "wrapper": ["env", "env CI=1", "CI=1", "timeout 5", "nice -n 1", "command", "echo f | xargs", "PATH=."],
    "script": ["bash -c '⟨simple⟩'", 'sh -c "⟨command⟩"', "find src -type f -exec ⟨simple⟩ {} \\;"],
    "simple": [
        *["make test", "make test ⟨word⟩", "echo ⟨word⟩ ⟨word⟩", "cat ⟨file⟩", "ls", "true", "false"] * 3,
        *("sort ⟨flag⟩ ⟨file⟩", "uniq ⟨file⟩", "grep -r c ⟨file⟩", "sed -n ⟨sed⟩ f", "tee ⟨file⟩"),
        *(
            "find src ⟨find⟩",
            "find src -name '*.py' | xargs cat",
            "printf %s ⟨word⟩",
            "[ -f ⟨file⟩ ]",
            "⟨off⟩",
        ),
    ],
    "off": ["evil", "evil x", "make install", "e'v'il", "$v", "\\evil"],
    "word": [
        *(
            "a",
            "'a b'",
            '"a b"',
            "a\\ b",
            "$v",
            '"$v"',
            "${v}",
            "*.py",
            "{a,b}",
            "a#b",
            "$'a\\n'",
            "$((1+2))",
        ),
        *("'$(evil)'", '"\\$(evil)"', "'; evil'", '"a; evil #"', "\\;evil", "'`evil`'", "evil", "${v:-a}"),
        *("$(⟨command⟩)", '"$(⟨line⟩)"', "`⟨simple⟩`", "<(⟨simple⟩)", "'a[$(evil)]'"),
    ],
    "file": [*["f", "a.py", "out/a"] * 3, "src/a.py", "*.py", '"$v"', "../f", "../outside", "*.txt", "old"],
    "directory": ["src", "out", "out", "missing", ".", "..", "shortcut", "shortcut/.."],
    "redirect": [
        " 2>&1",
        " >/dev/null",
        " >&2",
        " > out/a",
        " >> out/b",
        " > ⟨file⟩",
        " < ⟨file⟩",
        " <<< ⟨word⟩",
    ],
    "flag": ["-r", "-u", "-k 1", "-t o", "--", "-o f", "-rof"],
    "sed": ["1p", "'s/a/b/p'", "'/w x/p'", "'s/a/w x/;p'", "'s/[e]/e/'", "'w x'", "'1e evil'"],
    "find": ["-name '*.py'", "-type f -print", "-name -delete", "-fprint x", "-exec evil \\;"],
}
# For a checkout that tracks prod.yaml and secrets/k.
WITH_GIT = GRAMMAR | {
    "simple": [*["git ⟨git⟩"] * 5, "⟨reader⟩ ⟨file⟩", "⟨reader⟩ ⟨file⟩", "echo x >> f", "true"],
    "git": [
        *["commit -qam x", "add -A", "add ⟨file⟩", "commit -qm x ⟨file⟩", "stash", "status -s"] * 2,
        *("add -u", "add -f .", "stash -u", "stash pop", "reset -q --hard", "checkout -qb x", "commit -m x"),
        *("diff --stat", "diff -W", "status -vv", "log -p --full-diff", "show", "grep c", "archive HEAD"),
        *("cat-file -p HEAD:⟨file⟩", "commit --allow-empty -F ⟨file⟩", "log -3", "blame ⟨file⟩"),
    ],
    "reader": ["cat", "head --verbose", "grep -rnT c", "grep -r c", "xxd", "sort", "ls -l", "diff -N f"],
    "file": ["f", "f", "a.py", ".", "prod.yaml", "prod.y*", "secrets", "*/k", '"$v"', "*"],
    "redirect": [" 2>&1", " > out/a", " >> f", " < ⟨file⟩"],
    "directory": ["src", "secrets", "."],
}
NOISE = [
    *" \t\n;|&'\"\\$`(){}<>#=~*!-[]2E\r",
    "\\\n",
    " evil ",
    "\nevil\n",
    ";evil",
    "$(evil)",
    "`evil`",
    "<<E",
]
REAL = "bash sh env timeout nice xargs find cat ls sort uniq grep sed tee echo printf true false tr test ["
SHIM = '#!/bin/sh\nprintf "%s\\0" "${0##*/} $*" >> "LOG"\n'
NOT_FOUND = '() { printf "%s\\0" "${1// /_} ${*:2}" >> "LOG"; return 127; }'


def generate(random, grammar=GRAMMAR):
    def expanded(name, depth):
        choices = grammar[name] if depth < 6 else grammar[name][:1]
        return re.sub("⟨(\\w+)⟩", lambda found: expanded(found[1], depth + 1), random.choice(choices))

    line = expanded("line", 0)
    for _ in range(random.choice((0, 0, 1, 1, 1, 2, 3))):
        at = random.randrange(len(line) + 1)
        line = line[:at] + random.choice(("", *NOISE, "", "", "")) + line[at + random.randrange(2) :]
    # Whatever the analyser gets wrong, nothing outside the scratch directory is named.
    escapes = re.search(r"""(?<![\w.\]])/|\$\w*/""", re.sub(r">/dev/null\b|'/w x/p'", "", line))
    return generate(random, grammar) if escapes else line


class Bench:
    def __init__(self, project):
        self.project, self.programs, self.log = project, project.top / "bin", project.top / "log"
        self.programs.mkdir()
        for name in REAL.split():
            (self.programs / name).symlink_to(shutil.which(name))
        shim = SHIM.replace("LOG", str(self.log))
        for name, text in {"make": shim, "evil": shim, "time": '#!/bin/sh\nexec env "$@"\n'}.items():
            (self.programs / name).write_text(text)
            (self.programs / name).chmod(0o755)
        self.pristine = self.files()

    def files(self):
        paths = (path for path in self.project.top.rglob("*") if path.is_file() and not path.is_symlink())
        return {path: path.read_bytes() for path in paths if path != self.log}

    def run(self, line):
        """The shims and missing programs that were called, the files that changed, and the output."""
        self.log.write_text("")
        environment = {
            "PATH": str(self.programs),
            "HOME": str(self.project.home),
            "BASH_FUNC_command_not_found_handle%%": NOT_FOUND.replace("LOG", str(self.log)),
        }
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        argv, output = ("/bin/bash", "--norc", "-c", "--", line, "bash"), b""
        with subprocess.Popen(
            argv, cwd=self.project.root, env=environment, process_group=0, **streams
        ) as bash:
            try:
                output = bash.communicate(timeout=2)[0]
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(bash.pid, signal.SIGKILL)
        now = self.files()
        changed = [path for path in {*now, *self.pristine} if now.get(path) != self.pristine.get(path)]
        for path in changed:
            path.write_bytes(self.pristine[path]) if path in self.pristine else path.unlink()
        return self.log.read_text(errors="replace").split("\0")[:-1], changed, output
