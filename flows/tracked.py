"""Tying a Prefect flow run to an MLflow run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run

from softgauge.processes.addresses import mlflow_page
from softgauge.tracking.runs import Run, start_run


@contextmanager
def tracked(experiment: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """An MLflow run for the flow run. Each carries the other's id."""
    own = {"job": flow_run.flow_name, "prefect_flow_run": flow_run.id}
    with start_run(experiment, flow_run.name, {**own, **tags}) as run:
        with get_client(sync_client=True) as prefect:
            prefect.update_flow_run(flow_run.id, tags=[*flow_run.tags, experiment, f"mlflow:{run.id}"])
        yield run


def show(markdown: str, run: Run | None = None) -> None:
    """Put a summary on the flow run's page, with a link to its MLflow run."""
    if run:
        page = mlflow_page(f"experiments/{run.experiment}/runs/{run.id}")
        markdown += f"\n\n[Open the run in MLflow]({page})" if page else f"\n\nMLflow run: {run.id}"
    create_markdown_artifact(markdown, key="summary")
