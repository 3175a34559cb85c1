"""Programs that read the files that they are given.

Only the listed options are accepted. Any other may write, run something, or read a file that is not named.
"""

from collections.abc import Callable

from adapters.policy.known.scripts import awk_filters, jq_filters, sed_filters
from adapters.policy.known.uses import HERE, How, Use
from adapters.policy.shell.find import parse_find
from adapters.policy.shell.options import Arguments, Options
from adapters.policy.shell.words import Words

DIGITS = "0123456789"
_HEAD = Options(f"c:n:qv{DIGITS}", "bytes= lines= quiet")
_READERS = {
    "cat": Options("AbeEnstTv", "number show-all"),
    "head": _HEAD,
    "tail": _HEAD,
    "wc": Options("clmwL", "bytes chars lines words"),
    "nl": Options("b:n:s:v:w:"),
    "tac": Options(),
    "rev": Options(),
    "cut": Options("b:c:d:f:s", "delimiter= fields= characters= complement"),
    "paste": Options("d:s"),
    "comm": Options("123"),
    "cmp": Options("bls"),
    "column": Options("ts:"),
    "fold": Options("sw:"),
    "od": Options("abcdxvA:j:N:t:"),
    "hexdump": Options("Ccn:s:"),
    "xxd": Options("abeipuc:g:l:s:"),
    "strings": Options("an:"),
    "file": Options("biL", "brief mime mime-type"),
    "base64": Options("dw:", "decode"),
    "sort": Options("bdfghnrRsuVzk:t:", "reverse unique numeric-sort human-numeric-sort version-sort key="),
    "uniq": Options("cdiuf:s:w:", "count"),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"), Options()),
}
_LISTERS = {
    "ls": Options(
        "1aAcCdFghiklnoprRsStuUvxX", "all almost-all color=? group-directories-first sort= time-style="
    ),
    "tree": Options("adfFhisCL:I:P:", "dirsfirst gitignore noreport prune"),
    "du": Options("abchkmsd:", "max-depth= exclude= apparent-size"),
    "df": Options("hikT"),
    "stat": Options("Lc:", "format= printf="),
    "realpath": Options("ems"),
    "readlink": Options("efm"),
    "for": Options(),  # the globs of a loop
}
_SEARCH = (
    "count files-with-matches files-without-match fixed-strings ignore-case invert-match line-number "
    "line-regexp no-filename no-messages null only-matching quiet text with-filename word-regexp "
    "after-context= before-context= context= max-count= regexp= "
)
_GREP = Options(
    f"abcEFGhHiIlLnoPqrRsvwxzZA:B:C:m:e:{DIGITS}",
    _SEARCH + "color=? extended-regexp perl-regexp recursive include= exclude= exclude-dir= binary-files=",
)
_RG = Options(
    "0acFHiIlnNoPqsSuUvwxA:B:C:m:M:e:g:t:T:r:",
    _SEARCH
    + "files hidden no-ignore no-heading heading smart-case case-sensitive multiline pcre2 json column "
    "color= vimgrep stats count-matches glob= iglob= type= type-not= max-depth= max-columns= sort= replace=",
)
_DIFF = Options("abBiNqrsuwyU:x:", "brief recursive unified=? color=? exclude= side-by-side")
_SED = Options("nErsze:", "quiet silent regexp-extended expression=")
_AWK = Options("F:v:")
_JQ = Options("acejMnrRsS", "raw-output compact-output slurp sort-keys exit-status tab")
_TEE = Options("a", "append")
_WRITE_THE_SECOND = ("uniq", "xxd")  # of their operands

SEARCHERS = ("grep", "egrep", "fgrep", "rg")
SHOWERS = (*_READERS, *SEARCHERS, "diff", "sed", "awk", "jq")


def file_uses(program: str, words: Words) -> list[Use] | None:
    arguments = words[1:]
    if program in _READERS:
        if program == "xxd" and any(len(word.text) > 2 for word in arguments if word.text.startswith("-")):
            return None  # it reads only an option's first letter, and then may take the next word
        parsed = _READERS[program].parse(arguments, leading=program == "xxd")
        if (
            parsed
            and program in _WRITE_THE_SECOND
            and any(n or w.many for n, w in enumerate(parsed.operands))
        ):
            return None
        if parsed and program == "strings" and any(word.text.startswith("@") or word.shape for word in words):
            return None  # it reads more arguments from that file
        return _each(parsed, "content")
    if program in _LISTERS:
        how: How = "presence" if program in ("stat", "realpath", "readlink", "df") else "name"
        return _each(_LISTERS[program].parse(arguments), how, or_here=True)
    if program in SEARCHERS:
        return _search(program, (_RG if program == "rg" else _GREP).parse(arguments))
    if program == "find":
        find = parse_find(words)
        return [Use(word, "name") for word in (*find.tops, *find.compared)] if find.harmless else None
    if program == "diff":
        return _each(_DIFF.parse(arguments), "links")
    if program == "sed":
        return _filtering(_SED.parse(arguments), sed_filters)
    if program == "awk":
        return _filtering(_AWK.parse(arguments, leading=True), awk_filters)
    if program == "jq":
        return _filtering(_JQ.parse(arguments), jq_filters)
    return _each(_TEE.parse(arguments), "write") if program == "tee" else None


def _each(parsed: Arguments | None, how: How, *, or_here: bool = False) -> list[Use] | None:
    if parsed is None:
        return None
    return [Use(word, how) for word in parsed.operands or ([HERE] if or_here else [])]


def _search(program: str, parsed: Arguments | None) -> list[Use] | None:
    if parsed is None:
        return None
    needs_pattern = not parsed.has("e", "regexp", "files")
    if needs_pattern and (not parsed.operands or parsed.operands.pop(0).shape):
        return None
    if parsed.has("files"):
        return _each(parsed, "name", or_here=True)
    if program == "rg" or parsed.has("r", "R", "recursive"):
        return _each(parsed, "links" if parsed.has("R") else "tree", or_here=True)
    return _each(parsed, "content")


def _filtering(parsed: Arguments | None, filters: Callable[[str], bool]) -> list[Use] | None:
    if parsed is None:
        return None
    scripts = parsed.values("e", "expression")
    if not scripts and parsed.operands:
        scripts = [parsed.operands.pop(0)]
    if not scripts or not all(script.shape is None and filters(script.text) for script in scripts):
        return None
    return _each(parsed, "content")
