"""Programs for sed, awk and jq that only filter. Anything in doubt is not one."""

import re


def _regex(end: str) -> str:
    # A bracket with the delimiter or a backslash in it is read differently by different versions.
    bracket = rf"\[\^?+(?:\[:\w+:\]|[^\]\[\\\n{end}])++\]"
    return rf"(?:[^\\\[\n{end}]|\\[^\n]|{bracket})*+"


_ADDRESS = rf"(?:\d++(?:~\d++)?|\$|/{_regex('/')}/I?)"
_SUBSTITUTE = "|".join(
    rf"s{end}{_regex(end)}{end}(?:[^\\\n{end}]|\\[^\n])*+{end}[gpiI\d]*+" for end in map(re.escape, "/|#,@:")
)
_SED = re.compile(
    rf"(?:[ ;\n]*+(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+\d++))?)? *+!? *+"
    rf"(?:\{{|(?:[pdqQ=nNPDhHgGxl}}]|{_SUBSTITUTE}) *+(?=[;\n}}]|\Z)))*+[ ;\n]*+"
)
_AWK_EFFECTS = re.compile(r"system|getline|ARG[CV]|ENVIRON|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)|\|\|\|")
_JQ_EFFECTS = re.compile(r"(?<![.\w])(env|import|include|modulemeta)\b|ENV|\.\.\s*env")


def sed_filters(script: str) -> bool:
    return bool(_SED.fullmatch(script))


def awk_filters(program: str) -> bool:
    return not _AWK_EFFECTS.search(program) and ">" not in program.partition("print")[2]


def jq_filters(program: str) -> bool:
    return not _JQ_EFFECTS.search(program)
