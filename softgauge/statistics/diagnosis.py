"""All that `check` says about a table's inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from softgauge.schemas.recipe import Recipe
from softgauge.statistics.adequacy import Bartlett, Kmo, bartlett, dependent_columns, kmo, without_gaps
from softgauge.statistics.components import Components, count_to_keep, principal_components
from softgauge.statistics.leaks import likely_leaks


@dataclass(frozen=True)
class Diagnosis:
    columns: list[str]
    kmo: Kmo
    bartlett: Bartlett
    dependent_columns: list[str]
    components: Components
    leaks: dict[str, str]  # an input, and the target that it seems to copy

    @property
    def kept(self) -> int:
        return min(len(self.columns), count_to_keep(self.components.eigenvalues))

    def component_table(self) -> pd.DataFrame:
        numbers = np.arange(len(self.columns)) + 1
        shares = self.components.shares
        figures = {"eigenvalue": self.components.eigenvalues, "share": shares, "cumulative": shares.cumsum()}
        return pd.DataFrame({"component": numbers, **figures, "kept": numbers <= self.kept})

    def sentences(self) -> list[str]:
        if self.kmo.undefined:
            said = [f"KMO and Bartlett's test are undefined ({self.kmo.undefined}). Training can go on."]
        else:
            test, adequacy = self.bartlett, "adequate" if self.kmo.overall > 0.7 else "not adequate"
            said = [
                f"KMO is {self.kmo.overall:.3f}: {adequacy} for PCA, which asks for 0.7. Other models do not mind.",
                f"Bartlett's χ² is {test.chi2:,.3f} (df {test.df}, p {test.p:.3g}): the inputs "
                + ("are correlated." if test.p < 0.05 else "show no clear correlation."),
            ]
        if self.columns:
            share = self.components.shares[: self.kept].sum()
            said.append(
                f"PCA keeps {self.kept} of {len(self.columns)} components, {share:.2%} of the variance. "
                "It stops at 85%, or before an eigenvalue below 1."
            )
        return said

    def warnings(self) -> list[str]:
        return [
            f"'{name}' all but copies '{target}': a likely leak. If it is not known in advance, ignore it."
            for name, target in self.leaks.items()
        ]


def diagnose(frame: pd.DataFrame, recipe: Recipe) -> Diagnosis:
    """KMO, Bartlett and PCA cover the inputs that a reduction may drop: numbers without `keep`."""
    numbers = recipe.number_inputs
    inputs = without_gaps(frame[[name for name in numbers if not recipe.columns[name].keep]])
    nothing = Components(np.empty(0), np.empty((0, 0)))
    return Diagnosis(
        columns=list(inputs.columns),
        kmo=kmo(inputs),
        bartlett=bartlett(inputs),
        dependent_columns=[] if inputs.empty else dependent_columns(inputs),
        components=nothing if inputs.empty else principal_components(inputs.to_numpy()),
        leaks=_leaks(frame, numbers, recipe),
    )


def _leaks(frame: pd.DataFrame, numbers: list[str], recipe: Recipe) -> dict[str, str]:
    leaks: dict[str, str] = {}
    for target, spec in recipe.targets.items():
        inputs = frame[[name for name in numbers if recipe.is_known(name, target)]]
        # Where there is a reference, many inputs follow it closely. What counts is the deviation.
        reference = frame[spec.reference] if spec.reference else 0
        for form in (inputs, inputs.sub(reference, axis=0)) if spec.reference else (inputs,):
            leaks |= dict.fromkeys(likely_leaks(form, frame[target] - reference), target)
    return leaks
