"""The command that hands a model's equation to a control system."""

from softgauge.cli.options import ModelName, Output
from softgauge.cli.terminal import progress
from softgauge.cli.using import champion


def export(name: ModelName, /, *, output: Output) -> None:
    """Write a short equation that runs without softgauge, and say what it gives up.

    Args:
        name: The model, whose champion's equation is written.
        output: A .st file of Structured Text, an .xlsx workbook or a .py file.
    """
    with progress("Exporting"):
        model = champion(name)
        from softgauge.decisions.export import export

        sentences = export(model, output)
    print(*sentences, f"Wrote {output}.", sep="\n")
