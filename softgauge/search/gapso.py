"""A particle swarm whose weaker particles are replaced by a genetic algorithm."""

from typing import Any

import numpy as np
import pandas as pd

from softgauge.search.base import Search
from softgauge.search.space import ParameterBounds, Space
from softgauge.search.trials import Scoring, Trials

_ACCELERATION = 0.9
_INERTIA = (0.9, 0.1)
_ELITE_SHARE = 0.4
_SURVIVAL = 0.1
_MUTATION = 0.1


class GAPSOSearchCV(Search):
    """GAPSO after Liu, Wang and Xu. `bounds` gives each parameter's (low, high).

    Each iteration scores the particles, updates personal and global bests, and moves the swarm. The best
    40 % go on. Each other particle survives with probability 0.1, or gives way to a child of two of the
    best. Forests are scored from shared trees, as in `ForestSearchCV`.
    """

    def __init__(
        self,
        estimator: Any,
        bounds: ParameterBounds,
        *,
        n_particles: int = 10,
        n_iterations: int = 12,
        cv: Any = 5,
        scoring: Scoring = "neg_root_mean_squared_error",
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.bounds = bounds
        self.n_particles = n_particles
        self.n_iterations = n_iterations
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _tuned_names(self) -> set[str]:
        return set(self.bounds)

    def _explore(self, trials: Trials) -> tuple[int, pd.DataFrame]:
        space, random = Space(self.bounds, self.estimator), np.random.default_rng(self.random_state)
        positions = random.random((self.n_particles, len(space)))
        velocities = random.uniform(-0.1, 0.1, positions.shape)
        bests, best_scores = positions.copy(), np.full(self.n_particles, -np.inf)
        history = []
        for generation, inertia in enumerate(np.linspace(*_INERTIA, self.n_iterations), start=1):
            numbers = trials.run([space.params(position) for position in positions])
            history += [(generation, number) for number in numbers]
            scores = trials.mean_scores()[numbers]
            improved = scores > best_scores
            bests[improved], best_scores[improved] = positions[improved], scores[improved]
            elite, weak = np.split(np.argsort(-scores, kind="stable"), [max(1, round(_ELITE_SHARE * len(scores)))])
            parents = positions[elite]

            own, social = _ACCELERATION * random.random((2, *positions.shape))
            pull = own * (bests - positions) + social * (bests[best_scores.argmax()] - positions)
            velocities = inertia * velocities + pull
            positions = (positions + velocities).clip(0, 1)
            for particle in weak[random.random(len(weak)) > _SURVIVAL]:
                positions[particle], velocities[particle] = _child(parents, random), 0
        return int(trials.mean_scores().argmax()), pd.DataFrame(history, columns=["generation", "trial"])


def _child(parents: np.ndarray, random: np.random.Generator) -> np.ndarray:
    mother, father = random.choice(parents, 2, replace=len(parents) < 2)
    crosses, mutates, fresh = random.random((3, len(mother)))
    return np.where(mutates < _MUTATION, fresh, np.where(crosses < 0.5, mother, father))
