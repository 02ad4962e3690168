"""softgauge turns a plant's small, messy table into a model that operators can rely on."""

import os
from importlib import import_module
from typing import Any

# Plant data sits on closed networks. Prefect and MLflow read these when they are imported.
_NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
}
os.environ.update(_NO_CALLS_HOME | dict(os.environ))

# Names are imported on first use, so that `softgauge --help` need not wait for scikit-learn.
_MODULE_OF = {
    "fit": "api",
    "InputError": "schemas.errors",
    "read_table": "tables.inference",
    "kmo": "statistics.adequacy",
    "bartlett": "statistics.adequacy",
    "PCALoadingSelector": "estimators.reduction",
    "ForestSearchCV": "search.grid",
    "GAPSOSearchCV": "search.gapso",
    "NSGA2SearchCV": "search.nsga2",
    "AutoRegressor": "estimators.auto.blend",
    "LSSVR": "estimators.lssvr",
    "SparseRobustLSSVR": "estimators.lssvr",
    "ELMRegressor": "estimators.elm",
    "oob_importance": "estimators.trees",
    "export": "decisions.export",
    "load_model": "tracking.registry",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'softgauge' has no attribute {name!r}")
    return getattr(import_module(f"softgauge.{_MODULE_OF[name]}"), name)
