"""The peers' side. It runs in their own environment, reads a JSON request and answers in JSON lines."""

import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd

_answers, sys.stdout = sys.stdout, sys.stderr  # the peers print freely


def send(message: object) -> None:
    print(json.dumps(message), file=_answers, flush=True)


def autogluon(X: pd.DataFrame, y: pd.Series, groups: pd.Series | None, is_timed: bool):
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    portfolio = {name: kinds for name, kinds in get_hyperparameter_config("zeroshot").items() if name != "FASTAI"}
    table, by_group = X.assign(_target=y), {}
    if groups is not None:
        table, by_group = table.assign(_group=groups), {"groups": "_group"}
    folder = tempfile.TemporaryDirectory()
    model = TabularPredictor("_target", problem_type="regression", path=folder.name, verbosity=0, **by_group)
    model.fit(
        table,
        presets="best_quality",
        hyperparameters=portfolio,
        time_limit=60,
        num_stack_levels=0,
        dynamic_stacking=False,
    )
    model.keep_until_dropped = folder
    return model


def flaml(X: pd.DataFrame, y: pd.Series, groups: pd.Series | None, is_timed: bool):
    from flaml import AutoML

    split = (
        {"split_type": "group", "groups": groups}
        if groups is not None
        else {"split_type": "time" if is_timed else "auto"}
    )
    model = AutoML()
    model.fit(X, y, task="regression", metric="rmse", time_budget=20, verbose=0, seed=0, **split)
    return model


def catboost(X: pd.DataFrame, y: pd.Series, groups: pd.Series | None, is_timed: bool):
    from catboost import CatBoostRegressor

    return CatBoostRegressor(verbose=0, allow_writing_files=False).fit(X, y)


def regress(peer: str, folder: str, target: str, not_inputs: list[str], time_column: str, group: str) -> None:
    train, test = (pd.read_csv(f"{folder}/{part}.csv") for part in ("train", "test"))
    fit = {"AutoGluon": autogluon, "FLAML": flaml, "CatBoost": catboost}[peer]
    __import__({"AutoGluon": "autogluon.tabular"}.get(peer, peer.lower()))  # importing is not fitting
    started = time.perf_counter()
    model = fit(train.drop(columns=not_inputs), train[target], train[group] if group else None, bool(time_column))
    seconds = time.perf_counter() - started
    send({"seconds": seconds, "predicted": np.asarray(model.predict(test.drop(columns=not_inputs))).tolist()})


def search(bounds: dict[str, list], evaluations: int, seed: int) -> None:
    """Optuna's default sampler proposes, and the caller scores."""
    import optuna

    def objective(trial: optuna.Trial) -> float:
        send(
            {
                name: trial.suggest_int(name, *ends)
                if isinstance(ends[0], int)
                else trial.suggest_float(name, *ends, log=True)
                for name, ends in bounds.items()
            }
        )
        return float(sys.stdin.readline())

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)).optimize(
        objective, evaluations
    )


def forecast(demand: list[list[float]], months: int) -> None:
    from statsforecast.models import ADIDA, IMAPA, TSB, CrostonSBA

    for model in (CrostonSBA(), TSB(0.1, 0.1), ADIDA(), IMAPA()):
        send({str(model): [float(model.forecast(np.array(row), months)["mean"].sum()) for row in demand]})


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline())
    {"regress": regress, "search": search, "forecast": forecast}[request.pop("job")](**request)
