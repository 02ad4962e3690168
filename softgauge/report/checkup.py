"""What `check --json` prints."""

from dataclasses import asdict
from typing import Any

from softgauge.data.account import Account
from softgauge.data.checked import CheckedData
from softgauge.statistics.diagnosis import Diagnosis


def checkup(data: CheckedData, diagnosis: Diagnosis) -> dict[str, Any]:
    main, *joined = map(_about_file, data.accounts)
    main["findings"] += [
        {"row": None, "column": name, "value": None, "problem": f"likely leak: copies {target}", "rejects": False}
        for name, target in diagnosis.leaks.items()
    ]
    test = diagnosis.bartlett
    return main | {
        "joined": joined,
        "remarks": data.remarks,
        "kmo": diagnosis.kmo.overall,
        "kmo_per_column": diagnosis.kmo.per_column.to_dict(),
        "bartlett": {"chi2": test.chi2, "df": test.df, "p": test.p},
        "dependent_columns": diagnosis.dependent_columns,
        "eigenvalues": diagnosis.components.eigenvalues.tolist(),
        "components_kept": diagnosis.kept,
    }


def _about_file(account: Account) -> dict[str, Any]:
    return {
        "file": account.layout.model_dump(),
        "rows_read": account.rows_read,
        "rows_kept": account.rows_kept,
        "rows_rejected": len(account.rejected),
        "span": account.span and asdict(account.span),
        "findings": account.findings.to_dict("records"),
    }
