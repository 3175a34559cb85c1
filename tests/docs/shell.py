"""The lines of a shell block: what they give agentd, and running them."""

import re
import shlex
import subprocess

from tests.support.site import finished

_VARIABLE = re.compile(r"[A-Z_]+=")


def commands(text):
    """The words of each simple command."""
    lexer = shlex.shlex(text.replace("\\\n", "").replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split, words = True, []
    for word in [*lexer, ";"]:
        if set(word) <= set(lexer.punctuation_chars) and word:
            yield words
            words = []
        else:
            words.append(word)


def agentd_call(words):
    """Its variables and its arguments, or None for another program's."""
    words = words[1:] if words[:1] == ["sudo"] else words
    place = next((n for n, word in enumerate(words) if not _VARIABLE.match(word)), 0)
    if words[place : place + 1] != ["agentd"]:
        return None
    return dict(word.split("=", 1) for word in words[:place]), words[place + 1 :]


def lines(text, **stand_ins):
    """With each placeholder replaced."""
    for placeholder, value in stand_ins.items():
        text = text.replace(placeholder, value)
    return [line for line in text.splitlines() if shlex.split(line, comments=True)]


def run(site, line, code=0):
    """As a shell would, but with agentd forked, which saves a second each time. Gives the last stdout."""
    text = None
    for is_agentd, part in _pipeline(line):
        if is_agentd:
            env, arguments = agentd_call(shlex.split(part, comments=True))
            ran = site.agentd(*arguments, env=env, stdin=text)
        else:
            ran = finished(_shell(site, part), text)
        assert ran.returncode == code, (line, ran)
        text = ran.stdout
    return text


def _pipeline(line):
    parts = []
    for part in line.split(" | "):
        is_agentd = agentd_call(shlex.split(part, comments=True)) is not None
        if parts and not is_agentd and not parts[-1][0]:
            part = f"{parts.pop()[1]} | {part}"
        parts.append((is_agentd, part))
    return parts


def _shell(site, text):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(["sh", "-c", text], cwd=site.cwd, env=site.env, text=True, **pipes)
