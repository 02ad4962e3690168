"""A simulated seam with its seismic attributes, sampled at the traces around 17 boreholes."""

import numpy as np
import pandas as pd

_BOREHOLES = [f"{series}{n}" for series in ("91-", "06-", "2010-1", "L4") for n in range(1, 6)][:17]
_ORIGIN = np.array([512_000.0, 3_874_000.0])
_EXTENT = np.array([3000.0, 2000.0])
_REACH = 30.0  # m from a borehole to its traces
_ATTRIBUTES = 21
_TUNING_THICKNESS = 9.0  # m: a thin bed's amplitude grows with thickness up to a quarter wavelength


def simulate(rows: int = 1815, seed: int = 0) -> pd.DataFrame:
    random, holes = np.random.default_rng([seed, 1]), boreholes(seed)
    hole = np.sort(np.arange(rows) % len(holes))
    radius, angle = _REACH * np.sqrt(random.random(rows)), random.uniform(0, 2 * np.pi, rows)
    places = holes[["x", "y"]].to_numpy()[hole] + np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    labels = holes.drop(columns=["x", "y"]).iloc[hole].reset_index(drop=True)
    return pd.concat([labels, _traces(places, seed)], axis=1)


def boreholes(seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng([seed, 2])
    cells = np.column_stack(np.divmod(random.permutation(20)[: len(_BOREHOLES)], 4))
    places = _ORIGIN + _EXTENT * (cells + random.uniform(0.2, 0.8, cells.shape)) / [5, 4]
    seam, tectonic, _ = _geology(places, seed)
    logged = {"seam_thickness": seam + random.normal(0, 0.05, len(seam)), "tectonic_thickness": tectonic}
    return pd.DataFrame({"borehole": _BOREHOLES, "x": places[:, 0], "y": places[:, 1], **logged}).round(2)


def survey(rows: int = 60_000, seed: int = 0) -> pd.DataFrame:
    """The whole grid of traces over the same seam."""
    across = max(2, round(np.sqrt(rows * _EXTENT[0] / _EXTENT[1])))
    return _traces(_ORIGIN + np.column_stack(np.divmod(np.arange(rows), across)[::-1]) * _EXTENT[0] / across, seed)


PARTS = {"grid": survey, "boreholes": lambda rows=0, seed=0: boreholes(seed)}


def _geology(places: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seam thickness, tectonic coal, and what else the seismic response depends on."""
    random = np.random.default_rng([seed, 3])

    def field(wavelength: float) -> np.ndarray:
        waves = random.normal(0, 2 * np.pi / wavelength, (2, 12))
        return np.cos((places - _ORIGIN) @ waves + random.uniform(0, 2 * np.pi, 12)).sum(axis=1) / np.sqrt(6)

    seam = (4.5 + 1.1 * field(2500)).clip(0.8)
    deformed_share = 0.5 / (1 + np.exp(1 - 1.6 * field(2000)))
    return seam, (seam * deformed_share - 0.15).clip(0), np.column_stack([field(900) for _ in range(4)])


def _traces(places: np.ndarray, seed: int) -> pd.DataFrame:
    seam, tectonic, overburden = _geology(places, seed)
    amplitude = np.sin(np.pi / 2 * seam / _TUNING_THICKNESS) * (1 + 0.1 * tectonic)
    frequency = 55 - 2.2 * seam - 5 * tectonic  # deformed coal is slow and absorbs
    causes = np.column_stack(
        [(amplitude - 0.75) / 0.15, (frequency - 42) / 4, (tectonic - 0.6) / 0.5, 0.5 * overburden]
    )
    random = np.random.default_rng([seed, 4])
    mixing, scales = (random.normal(size=(causes.shape[1], _ATTRIBUTES)), 10 ** random.uniform(0, 3, _ATTRIBUTES))
    response = 4 * np.tanh(causes @ mixing / 4) + random.normal(0, 0.7, (len(places), _ATTRIBUTES))
    attributes = pd.DataFrame((response + 8) * scales, columns=[f"attribute_{n + 1:02}" for n in range(_ATTRIBUTES)])
    return pd.concat([pd.DataFrame(places, columns=["x", "y"]).round(1), attributes.round(3)], axis=1)
