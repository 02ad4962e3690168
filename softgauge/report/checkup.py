"""What `check --json` prints."""

from typing import Any

from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.table import Reading, Table


def checkup(table: Table, diagnosis: Diagnosis) -> dict[str, Any]:
    main, *joined = map(_about_file, table.readings)
    main["findings"] += [
        {"row": None, "column": name, "value": None, "problem": f"likely leak: copies {target}", "rejects": False}
        for name, target in diagnosis.leaks.items()
    ]
    test = diagnosis.bartlett
    return main | {
        "joined": joined,
        "kmo": diagnosis.kmo.overall,
        "kmo_per_column": diagnosis.kmo.per_column.to_dict(),
        "bartlett": {"chi2": test.chi2, "df": test.df, "p": test.p},
        "dependent_columns": diagnosis.dependent_columns,
        "eigenvalues": diagnosis.components.eigenvalues.tolist(),
        "components_kept": diagnosis.kept,
    }


def _about_file(reading: Reading) -> dict[str, Any]:
    return {
        "file": reading.layout.model_dump(),
        "rows_read": reading.rows_read,
        "rows_kept": reading.rows_kept,
        "rows_rejected": len(reading.rejected),
        "findings": reading.findings.to_dict("records"),
    }
