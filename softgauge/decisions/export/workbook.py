"""The equations as a workbook: their coefficients on one sheet, and live formulas on another."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from softgauge.tables.writer import atomic

MARK = "Written by softgauge export"
_HOW = "On the sheet Steps, type over the yellow cells. A blank is a gap. For more rows, copy the last one down."


def is_ours(path: Path) -> bool:
    """A workbook that has been saved since may hold the user's readings. It names another author or program."""
    if not is_zipfile(path):
        with path.open("rb") as text:
            return MARK.encode() in text.readline(100)
    with ZipFile(path) as book:
        about = b"".join(book.read(name) for name in book.namelist() if name.startswith("docProps/"))
    return f"ModifiedBy>{MARK}".encode() in about and b"<AppVersion>12.0000" in about  # as XlsxWriter calls itself


def write_workbook(path: Path, head: list[str], equations: list[dict[str, Any]]) -> None:
    layout = _Layout([[line] for line in (*head, _HOW)], equations)
    rows = 100 + max(e["delay_in_rows"] + max([0, *(t["dead"] + t["window"] for t in e["terms"])]) for e in equations)
    with atomic(path) as scratch, scratch.open("wb") as file, Workbook(file) as book:
        book.set_properties({"author": MARK})
        first, steps = book.add_worksheet("Equation"), book.add_worksheet("Steps")
        bold, yellow = book.add_format({"bold": True, "text_wrap": True}), book.add_format({"bg_color": "#FFF9DB"})
        first.set_column(0, 8, 18)
        steps.set_column(1, len(layout.columns), 18)
        steps.freeze_panes(1, 1)
        for row, line in enumerate(layout.lines):
            for column, cell in enumerate(line):
                (first.write_string if isinstance(cell, str) else first.write_number)(row, column, cell)
        for column, (letter, (title, cell)) in enumerate(layout.columns.items()):
            steps.write_string(0, column, title, bold)
            for row in range(1, rows + 1):
                if isinstance(cell, str):
                    formula = cell.replace("#", str(row + 1)).replace("@", f"{letter}{row}")
                    steps.write_formula(row, column, formula, value="")  # or a stored zero may show
                else:
                    steps.write(row, column, cell, yellow)


class _Layout:
    """In a column's formula, # is the number of the row and @ the cell above. Column A counts the steps."""

    def __init__(self, lines: list[list[Any]], equations: list[dict[str, Any]]) -> None:
        self.lines = lines
        self.columns: dict[str, tuple[str, Any]] = {"A": ("Step", "N(@)+1")}
        usual = {tag: value for e in equations for tag, value in e["inputs"].items()}
        self.inputs = {tag: self.column(tag, value) for tag, value in usual.items()}
        results = {e["target"]: self.column(f"{e['target']}: result, as sampled", None) for e in equations if e["step"]}
        for e, letter in [(e, self.column(f"{e['target']}: estimate", "")) for e in equations]:
            self.columns[letter] = self.columns[letter][0], self.estimate(e, results.get(e["target"]))

    def column(self, title: str, cell: str | float | None) -> str:
        self.columns[letter := xl_col_to_name(len(self.columns))] = title, cell
        return letter

    def numbers(self, name: str, values: dict[str, Any], keys: str) -> list[str]:
        """Put a row of coefficients on their sheet, and give their addresses."""
        self.lines += [[], ["", *keys.split()], [name, *(values[key] for key in keys.split())]]
        return [f"Equation!${letter}${len(self.lines)}" for letter in "BCDEFGHI"]

    def estimate(self, e: dict[str, Any], result: str | None) -> str:
        name, keys = e["target"], "level low high" + " filter most_error delay_in_rows" * bool(result)
        level, low, high, share, most, delay, *_ = self.numbers(name, e, keys)
        total, bias = "+".join([level, *(self.part(term, bool(result)) for term in e["terms"])]), ""
        if tag := e["reference"]:
            gap = 'IF(A#=1,"",@)' if result else '""'
            base = self.column(f"{tag}: held", f"IF(ISNUMBER({self.inputs[tag]}#),{self.inputs[tag]}#,{gap})")
            total = f'IF(ISNUMBER({base}#),{total}+{base}#,"")'
        plain = self.column(f"{name}: without bias", total)
        if result:
            left = self.column(f"{name}: result less that", f'IF(COUNT({result}#,{plain}#)=2,{result}#-{plain}#,"")')
            back = _earlier(left, late := f"MAX(1,{delay})")
            change = f"IF(AND(A#>{late},ISNUMBER({back})),MEDIAN(-{most},{back}-N(@),{most}),0)"
            bias = f"+{self.column(f'{name}: bias', f'N(@)+{share}*{change}')}#"
        return f'IF(ISNUMBER({plain}#),MEDIAN({low},{plain}#{bias},{high}),"")'

    def part(self, term: dict[str, Any], has_history: bool) -> str:
        tag, keys = term["tag"], "gain curve usual low high" + " dead window speed" * has_history
        gain, curve, usual, low, high, dead, window, speed = self.numbers(tag, term, keys)
        x, gap = self.inputs[tag], "N(@)" if has_history else "0"
        d = self.column(f"{tag}: less usual", f"IF(ISNUMBER({x}#),MEDIAN({low},{x}#,{high})-{usual},{gap})")
        if has_history:
            sums = self.column(f"{tag}: running sum", f"N(@)+{d}#-{d}$2")
            mean = f"{d}$2+({_earlier(sums, dead)}-{_earlier(sums, f'{dead}-{window}')})/{window}"
            d = self.column(f"{tag}: filtered", f"IF(A#=1,{d}#,@+{speed}*({mean}-@))")
        return f"({gain}+{curve}*{d}#)*{d}#"


def _earlier(column: str, rows: str) -> str:
    return f"INDEX({column}$2:{column}#,MAX(1,A#-{rows}))"
