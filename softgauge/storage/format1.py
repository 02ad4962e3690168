"""Migrating a model of format 1, a skops file, to a manifest of format 2 with its arrays in place.

The file is read as plain JSON and arrays, so none of the classes that it names has to exist.
"""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np

Fields = dict[str, Any]

# The classes whose fields carry over, less the underscore at their end: their kind, and those fields.
_ALIKE = {
    "Adapter": ("adapter", "columns preparation centre spread"),
    "Bounds": ("target limits", "low high ordered"),
    "Domain": ("domain", "columns standardiser vectors eigenvalues limits"),
    "InputViews": ("input views", "preparation knots heights whitening"),
    "Line": ("linear", "slopes_ intercept_"),
    "Preparation": ("preparation", "numeric_ standardiser_ projection_ level_columns_ level_codes_"),
    "SpatialRule": ("inverse distance", "sites_ counts_ cell_ power"),
    "Standardiser": ("standardiser", "mean scale median ends is_estimated precision"),
    "TargetViews": ("target views", "mean spread low high limits shift log_mean log_spread"),
}


def migrated(archive: ZipFile) -> Fields:
    stored = _value(json.loads(archive.read("schema.json")), archive)
    recipe, features, memory = json.loads(stored["recipe"]), stored["features"], stored["memory"]
    roles = {name: column["role"] for name, column in recipe["columns"].items()}
    if recipe["join"] and recipe["join"]["by"] == "time" and "time" not in roles.values():
        recipe["join"] = None  # it was trained without its optional time
    history = {"kind": "lag features"} if recipe["lags"] else {"kind": "demand features"} if recipe["demand"] else None
    hashed = [name for name, role in roles.items() if role in ("input", "time", "group", "series", "x", "y")]
    seen = {"key_columns": sorted([*hashed, *recipe["targets"]]), "keys": memory.pop("hashes")}
    seen |= {"kind": "seen rows", "compared": [], "values": np.empty((0, 0))}
    features |= {"kind": "features", "categories": {"map": features["categories"]}, "history": history}
    memory |= {"kind": "memory", "headers": {"map": memory["headers"]}, "seen": seen}
    return stored | {"format": 2, "recipe": recipe, "features": features | {"renamed": {"map": {}}}}


def _value(node: Fields, archive: ZipFile) -> Any:
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "NdArrayNode" if "file" in node:
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)[()]
        case "ListNode" | "TupleNode":
            return [_value(item, archive) for item in node["content"]]
        case "DictNode":
            return {key: _value(item, archive) for key, item in node["content"].items()}
        case "ObjectNode" | "TreeNode" if "content" in node:
            return _part(node["__class__"], _value(node["content"], archive))
    return None  # training state, such as a random generator


def _part(name: str, old: Any) -> Any:
    if name in _ALIKE:
        kind, kept = _ALIKE[name]
        return {"kind": kind} | {field.removesuffix("_"): old[field] for field in kept.split() if field in old}
    match name:
        case "Predictor":
            return {"kind": "predictor", "heads": old["heads"], "limits": old["bounds"]}
        case "ErrorSpread":
            half_width = old.pop("half_width")
            return {"kind": "error spread", "ends": [-half_width, half_width], **old}
        case "Head":
            return {"kind": "head", "targets": old["targets"], "adapter": old["adapter"], "formula": old["estimator"]}
        case "Blend":
            views, members = map(list, zip(*old["committee"].pop("members"), strict=True))
            return {"kind": "blend", **old["committee"], "views": views, "members": members, "weights": old["weights"]}
    return _formula(name, old) or old


def _formula(name: str, old: Any) -> Fields | None:
    match name:
        case "DummyRegressor":
            return {"kind": "linear", "slopes": np.zeros(0), "intercept": old["constant_"].item()}
        case "ColumnRule":
            return {"kind": "first column", "for_gaps": old["mean_"]}
        case "RidgeCV":
            return {"kind": "linear", "slopes": old["coef_"].T, "intercept": old["intercept_"]}
        case "GaussianProcess":
            alike = {field: old[f"{field}_"] for field in ("scales", "basis", "slopes", "intercept")}
            return {"kind": "gaussian process", "smooth": old["smooth"], "weights": old["dual_"], **alike}
        case "LSSVR" | "SparseRobustLSSVR":
            return _kernel_sum(old["basis_"], old["dual_coef_"], old["intercept_"], gamma=1 / (2 * old["sigma"] ** 2))
        case "SVR":
            kernel = {"gamma": old["_gamma"], "kernel": old["kernel"], "offset": old["coef0"], "degree": old["degree"]}
            return _kernel_sum(old["support_vectors_"], old["dual_coef_"][0], old["intercept_"][0], **kernel)
        case "KNeighborsRegressor":
            how = {"count": old["n_neighbors"], "weighting": old["weights"], "search": old["algorithm"]}
            metric = {"metric": old["effective_metric_"], "metric_settings": {"map": old["effective_metric_params_"]}}
            return {"kind": "neighbours", "rows": old["_fit_X"], "values": old["_y"], **how, **metric}
        case "Networks":
            return _networks(old["layers_"][::2], old["layers_"][1::2], "relu")
        case "MLPRegressor":
            return _networks(old["coefs_"], old["intercepts_"], old["activation"]) | {"output": old["out_activation_"]}
        case "ELMRegressor":
            weights = [old["input_weights_"], old["coef_"][:, None]]
            return _networks(weights, [old["biases_"], old["intercept_"]], "logistic")
        case "Boosting":
            return {"kind": "boosted trees", "text": old["booster_"]["_handle"]}
        case "TreeAverage":
            return _trees(old["n_features"], old["shapes"][:, 0], old["nodes"], old["values"])
        case "Trees":
            return {"kind": "sum", "terms": [old["line_"], old["trees_"]]} if old["line_"] else old["trees_"]
        case "AdaBoostRegressor":
            each = [estimator["tree_"] for estimator in old["estimators_"]]
            nodes, values = (np.concatenate([tree[field] for tree in each]) for field in ("nodes", "values"))
            trees = _trees(old["n_features_in_"], np.array([tree["node_count"] for tree in each]), nodes, values)
            return {"kind": "median of trees", "trees": trees, "weights": old["estimator_weights_"][: len(each)]}
    return None


def _kernel_sum(basis: np.ndarray, weights: np.ndarray, intercept: float, **kernel: Any) -> Fields:
    return {"kind": "kernel sum", "basis": basis, "weights": weights, "intercept": intercept, **kernel}


def _networks(weights: list[np.ndarray], biases: list[np.ndarray], activation: str) -> Fields:
    weights, biases = ([np.array(layer, ndmin=3) for layer in layers] for layers in (weights, biases))
    return {"kind": "networks", "weights": weights, "biases": biases, "activation": activation}


def _trees(inputs: int, sizes: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> Fields:
    links = {"left": nodes["left_child"], "right": nodes["right_child"], "feature": nodes["feature"]}
    splits = links | {"threshold": nodes["threshold"]}
    return {"kind": "trees", "inputs": inputs, "sizes": sizes, **splits, "values": values[:, :, 0]}
