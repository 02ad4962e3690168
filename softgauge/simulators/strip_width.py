"""Simulated first strips of a 2250 mm hot strip mill: a sizing press, R1, and five reversing R2 passes."""

import numpy as np
import pandas as pd

_PASSES = ["r1_1", "r2_1", "r2_2", "r2_3", "r2_4", "r2_5"]
_SHARE_OF_REDUCTION = np.array([0.09, 0.13, 0.16, 0.19, 0.21, 0.22])  # of the logarithmic strain
_ROLL_RADIUS = 600.0  # mm
_EXPANSION = 1.3e-5  # per kelvin
_MILL_STIFFNESS = 6000.0  # kN/mm
_MARGIN = 6.0  # mm: the set-up aims wide, since a narrow strip is scrap


def simulate(rows: int = 983, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)

    def noise(spread: float) -> np.ndarray:
        return random.normal(0, spread, rows)

    target = random.integers(110, 171, rows) * 10.0
    hardness = random.choice([0.85, 1.0, 1.2, 1.4], rows)  # the grade, which is not logged
    temperature = 1190 + noise(20)
    slab_width = np.ceil((target + random.uniform(30, 160, rows)) / 50) * 50
    slab_thickness = random.choice([210.0, 230.0, 250.0], rows) + noise(1)
    length = random.uniform(8000, 11000, rows)
    hot_width = slab_width * (1 + _EXPANSION * temperature) + noise(2)
    press_gap = target + random.uniform(-5, 20, rows)
    width = press_gap + 0.04 * (hot_width - press_gap) + noise(1.5)  # the slab springs back
    thickness = slab_thickness * 1.015 * (hot_width / width) ** 0.4 + noise(0.5)
    shrinkage = target * _EXPANSION * (temperature - 130) + noise(0.1)
    log = {
        "strip": [f"S{number:06d}" for number in range(1, rows + 1)],
        "rolled_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(20, 180, rows).cumsum(), "min"),
        "slab_length": length,
        "slab_thickness": slab_thickness,
        "slab_total_length": length * 1.015 + noise(25),
        "slab_width": slab_width,
        "target_width": target,
        "hot_entry_width": hot_width,
        "press_gap": press_gap,
        "press_exit_width": width + noise(1),
        "press_entry_thickness": slab_thickness * 1.015 + noise(0.4),
        "press_exit_thickness": thickness,
        "entry_temperature": temperature + noise(3),
        "min_entry_temperature": temperature - random.uniform(10, 35, rows),
        "max_entry_temperature": temperature + random.uniform(10, 30, rows),
        "thermal_shrinkage": shrinkage,
    }

    strain = np.log(thickness / random.uniform(36, 52, rows))
    pace, aim = random.uniform(0.85, 1.15, rows), target + shrinkage + _MARGIN
    dog_bone, planned_width, planned_spread = 0.12 * (hot_width - width), width + noise(1), np.zeros(rows)
    planned_bone = 0.1 * (hot_width - width)
    for number, (name, share) in enumerate(zip(_PASSES, _SHARE_OF_REDUCTION, strict=True)):
        draft = thickness * (1 - np.exp(-strain * share * (1 + noise(0.04))))
        # The set-up model knows neither the grade nor the temperature, which is why it errs.
        nominal = 0.2 * draft * np.sqrt(thickness / 200) * (1400 / width) ** 0.3
        spread = nominal * (1 + 0.3 * (hardness - 1.1) - 0.004 * (temperature - 1190 + 20 * number))
        if number % 2:  # the edger works before the odd passes
            edging = np.clip((planned_width + nominal - aim + 5 - number) / 0.6 + noise(2), 0, 50)
            log[f"e{name[1:]}_draft"] = edging
            log.setdefault("edger_opening", planned_width - edging + noise(0.5))
            width, planned_width = width - edging, planned_width - edging
            dog_bone = dog_bone + 0.4 * edging * (edging / 25) ** 0.3 * (thickness / 120) ** 0.25
            planned_bone = planned_bone + 0.4 * edging
        width, planned_width = width + spread + dog_bone + noise(0.6), planned_width + nominal + planned_bone
        dog_bone = planned_bone = np.zeros(rows)
        planned_spread += nominal
        stress = 0.085 * hardness * np.exp((1190 - temperature) / 330)  # kN/mm²
        force = stress * width * np.sqrt(_ROLL_RADIUS * draft) * (1 + noise(0.02))
        thickness, temperature = thickness - draft, temperature - 8 - 1100 / thickness / pace + noise(1.5)
        speed = (1.8 + 0.55 * number) * pace
        log |= {f"{name}_draft": draft, f"{name}_gap": thickness - force / _MILL_STIFFNESS, f"{name}_force": force}
        log[f"{name}_threading_speed"] = 0.6 * speed + noise(0.06)
        if number:
            log[f"{name}_speed"] = speed + noise(0.06)
        if number % 2:  # a width gauge reads the bar, and the set-up takes half of the surprise on board
            log[f"{name}_exit_width"] = width + noise(1.2)
            planned_width += 0.5 * (log[f"{name}_exit_width"] - planned_width)

    mean_width = width - target * _EXPANSION * temperature + noise(1.8)
    log |= {
        "spread": planned_spread,
        "exit_temperature": temperature + noise(4),
        "mean_thickness": thickness + noise(0.2),
        "max_width": mean_width + random.uniform(2, 9, rows),
        "min_width": mean_width - random.uniform(2, 9, rows),
        "mean_width": mean_width,
    }
    frame = pd.DataFrame(log)
    return frame.round(dict.fromkeys(frame.select_dtypes("number"), 2))
