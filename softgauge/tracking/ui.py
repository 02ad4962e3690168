"""MLflow's UI on the workspace's store: `python -m softgauge.tracking.ui PORT`.

`mlflow server` would keep a second copy of MLflow in memory only to watch this one.
"""

import os
import sys

import uvicorn
from mlflow.server.constants import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR, REGISTRY_STORE_URI_ENV_VAR

from softgauge.processes.process import LOOPBACK
from softgauge.tracking.store import artefact_root, client
from softgauge.workspace import tracking_uri

if __name__ == "__main__":
    client()  # creates the store, or follows its move
    os.environ |= dict.fromkeys([BACKEND_STORE_URI_ENV_VAR, REGISTRY_STORE_URI_ENV_VAR], tracking_uri())
    os.environ |= {ARTIFACT_ROOT_ENV_VAR: artefact_root(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    uvicorn.run("mlflow.server.fastapi_app:app", host=LOOPBACK, port=int(sys.argv[1]), log_level="warning")
