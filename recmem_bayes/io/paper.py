"""Tables as a paper prints them, for LaTeX and for Word."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.names import paper_name
from recmem_bayes.base.result import column_text
from recmem_bayes.io.symbols import Typeset, heading, parameter

MAX_WORD_CELLS = 20_000
_NAMING_COLUMNS = ("parameter", "measure")
_MODEL_COLUMNS = ("model", "generator", "selected", "best")
# A hyphen between spaces, or one that opens a number in an interval, is a minus sign.
_MINUS = re.compile(r"(?<= )-(?= )|(?:^|(?<=[\[ ]))-(?=\d+\.\d)")
_MATH = {"μ": r"\mu", "σ": r"\sigma", "λ": r"\lambda", "ρ": r"\rho", "ψ": r"\psi", "δ": r"\delta"}
_MATH |= {
    "Δ": r"\Delta",
    "χ": r"\chi",
    "′": "'",
    "²": "^2",
    "≥": r"\geq",
    "≤": r"\leq",
    "−": "-",
    "±": r"\pm",
}
_IN_MATH = str.maketrans(_MATH | {"*": "^*"})
_IN_TEXT = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {mark: f"${command}$" for mark, command in _MATH.items()}
)


def write_latex(frame: pd.DataFrame, path: Path) -> None:
    """A `tabular` with the rules of `booktabs`."""
    numeric = _numeric(frame)
    header, *rows = _typeset(frame)
    lines = [" & ".join(_latex(cell) for cell in header)]
    lines += [
        " & ".join(
            _latex_number(cell.text) if number else _latex(cell)
            for cell, number in zip(row, numeric, strict=True)
        )
        for row in rows
    ]
    # After the \\ that ends a row, a [ or a * would be read as its option.
    head, *body = (re.sub(r"^\s*([\[*])", r"{\1}", line) + r" \\" for line in lines)
    begin = rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in numeric)}}}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    path.write_text("\n".join(lines), "utf-8")


def write_word(frame: pd.DataFrame, path: Path) -> None:
    """A table with the three rules of APA style."""
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    if frame.size > MAX_WORD_CELLS:
        raise RecmemError(
            f"A Word table is limited to {MAX_WORD_CELLS:,} cells; write an .xlsx or a .csv file."
        )
    document, rows, numeric = docx.Document(), _typeset(frame), _numeric(frame)
    document.core_properties.author = document.core_properties.comments = ""
    table = document.add_table(0, frame.shape[1])
    for at, row in enumerate(rows):
        sides = ["top", "bottom"] if at == 0 else ["bottom"] * (at == len(rows) - 1)
        rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
        for cell, content, number in zip(table.add_row().cells, row, numeric, strict=True):
            cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>"))
            paragraph = cell.paragraphs[0]
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if number else WD_ALIGN_PARAGRAPH.LEFT
            paragraph.paragraph_format.space_after = 0
            paragraph.add_run(content.symbol).italic = True
            paragraph.add_run(content.subscript).font.subscript = True
            text = content.text
            paragraph.add_run(text.replace("-", "−").replace("inf", "∞") if number and at else text)
    document.save(saved := io.BytesIO())
    path.write_bytes(saved.getvalue())


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [
        pd.api.types.is_numeric_dtype(kind) and not pd.api.types.is_bool_dtype(kind) for kind in frame.dtypes
    ]


def _typeset(frame: pd.DataFrame) -> list[list[Typeset]]:
    """The header, then the rows."""
    names = [str(name) for name in frame.columns]
    named = [str(cell) for name, values in frame.items() if name in _NAMING_COLUMNS for cell in values]
    equal = not any(name.startswith("sigma") for name in (*names, *named))
    columns = []
    for name, (_, values) in zip(names, frame.items(), strict=True):
        answers = values.map(
            lambda cell: ("no", "yes")[int(cell)] if isinstance(cell, bool | np.bool_) else cell
        )
        texts = [_one_line(text) for text in column_text(answers if values.dtype.kind in "bO" else values)]
        texts = texts if values.dtype.kind in "fiu" else [_MINUS.sub("−", text) for text in texts]
        texts = list(map(paper_name, texts)) if name in _MODEL_COLUMNS else texts
        cells = [
            parameter(text, equal_variances=equal) if name in _NAMING_COLUMNS else Typeset(text=text)
            for text in texts
        ]
        if name == "measure":
            cells = [cell._replace(text=_in_words(cell.text)) for cell in cells]
        columns.append([heading(_one_line(name), equal_variances=equal), *cells])
    return [list(row) for row in zip(*columns, strict=True)]


def _in_words(measure: str) -> str:
    return re.sub(r"\b(id|ldi|rec)\b", lambda short: short[0].upper(), measure.replace("_", " "))


def _one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _latex(cell: Typeset) -> str:
    symbol = (
        rf"\mathit{{{cell.symbol}}}"
        if len(cell.symbol) > 1 and cell.symbol.isalpha()
        else cell.symbol.translate(_IN_MATH)
    )
    subscript = rf"_{{\mathrm{{{cell.subscript.translate(_IN_TEXT)}}}}}" if cell.subscript else ""
    return (f"${symbol}{subscript}$" if symbol else "") + cell.text.translate(_IN_TEXT)


def _latex_number(text: str) -> str:
    powers = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text).replace("inf", r"\infty")
    return f"${powers}$" if text else ""
