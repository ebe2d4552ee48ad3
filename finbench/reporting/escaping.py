"""Escaping for LaTeX and Markdown, since labels and device names may hold any text."""

import re
import unicodedata

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    "'": r"\textquotesingle{}",
    "µ": r"\textmu{}",
    "±": r"\textpm{}",
    "×": r"\texttimes{}",
    "√": r"\textsurd{}",
    "÷": r"\textdiv{}",
    "–": r"\textendash{}",
    "…": r"\ldots{}",
    "†": r"\textdagger{}",
    "‡": r"\textdaggerdbl{}",
    "“": "``",
    "”": "''",
}


def one_line(text: object) -> str:
    return " ".join("".join(" " if unicodedata.category(c)[0] == "C" else c for c in str(text)).split())


def _latex_letter(letter: str) -> str:
    if letter in _LATEX:
        return _LATEX[letter]
    # pdfLaTeX stops at a character that its fonts lack.
    return letter if letter.isascii() or ("À" <= letter <= "ÿ" and letter.isalpha()) else f"{{[U+{ord(letter):04X}]}}"


def latex(text: object) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_letter, unicodedata.normalize("NFC", one_line(text)))))


def markdown(text: object) -> str:
    plain = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|#~$!@]|:(?=//)|(?<=www)\.)", r"\\\1", plain)
