"""A table for a paper, spelt as Markdown or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.console.text import MISSING, printable

_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, [ or * would be read as its argument
    "*": "{*}",
    "±": r"$\pm$",
    "²": r"$^2$",
    MISSING: "--",
    "³": r"$^3$",
    "°": r"$^\circ$",
    "µ": r"$\mu$",
    "ς": r"$\varsigma$",
    "ο": "o",
    "\N{OHM SIGN}": r"$\Omega$",
    "\N{INCREMENT}": r"$\Delta$",
    "−": "$-$",
}
_MATH_SIGNS = "≥geq ≤leq ≠neq ≈approx ×times ·cdot ∞infty →rightarrow √surd ∂partial ∑sum"
_GREEK = (
    "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΥUpsilon ΦPhi ΨPsi ΩOmega"
)
_LATEX |= {entry[0]: f"$\\{entry[1:]}$" for entry in f"{_MATH_SIGNS} {_GREEK}".split()}
_LATEX |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_LATEX |= {mark: f"$_{digit}$" for digit, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


@dataclass(frozen=True)
class Table:
    """The first `names` columns hold names, and the others figures."""

    title: str
    caption: str
    headings: list[str]
    rows: list[list[str]]
    names: int


def table_files(tables: Sequence[Table]) -> dict[str, bytes]:
    return {
        name: "\n".join(map(spelt, tables)).encode(errors="replace")
        for name, spelt in (("tables.md", markdown), ("tables.tex", latex))
    }


def markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    rule = ["---"] * table.names + ["--:"] * (len(table.headings) - table.names)
    lines = map(line, [table.headings, rule, *table.rows])
    return "\n".join([f"## {table.title}", "", table.caption, "", *lines, ""])


def latex(table: Table) -> str:
    """It needs the booktabs and graphicx packages."""

    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        names, figures = map(escaped, cells[: table.names]), map(escaped, cells[table.names :])
        signed = (re.sub(r"(?<![e-])-(?=\d)", "$-$", figure) for figure in figures)
        return " & ".join([*names, *signed]) + r" \\"

    columns = "l" * table.names + "r" * (len(table.headings) - table.names)
    caption = rf"\caption{{{escaped(f'{table.title}. {table.caption}')}}}"
    top = [r"\begin{table}", r"\centering", caption, _SHRINK, rf"\begin{{tabular}}{{{columns}}}"]
    body = [r"\toprule", line(table.headings), r"\midrule", *map(line, table.rows), r"\bottomrule"]
    return "\n".join([*top, *body, r"\end{tabular}}", r"\end{table}", ""])
