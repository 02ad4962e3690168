"""The Compose file, as far as it can be tried without containers."""

import os
import subprocess
from pathlib import Path

import yaml

SERVICES = yaml.safe_load((Path(__file__).parents[1] / "infra" / "compose.yaml").read_text())["services"]


def before_mlflow_starts(tmp_path, **variables):
    """Runs the service's script up to the server, and prints the environment that the server gets."""
    script = SERVICES["mlflow"]["command"][-1].replace("$$", "$").partition("exec mlflow")[0]
    environment = os.environ | {"MLFLOW_AUTH_CONFIG_PATH": str(tmp_path / "auth.ini"), **variables}
    return subprocess.run(["sh", "-c", f"{script} env"], env=environment, capture_output=True, text=True)


def test_one_service_builds_the_image():
    assert sum("build" in service for service in SERVICES.values()) == 1


def test_a_workers_memory_does_not_depend_on_the_cores():
    assert "--memory-limit" in SERVICES["worker"]["command"]


def test_mlflow_answers_to_the_sites_name_as_browsers_send_it(tmp_path):
    given = before_mlflow_starts(tmp_path, SITE_NAME="PLANT-1", ADMIN_PASSWORD="twelve chars").stdout
    assert ",plant-1:5000" in given and "ORIGINS=http://plant-1:5000\n" in given


def test_a_short_password_for_mlflow_is_refused_with_the_rule(tmp_path):
    done = before_mlflow_starts(tmp_path, ADMIN_PASSWORD="eleven char")
    assert done.returncode and "12 characters" in done.stderr


def test_the_page_is_published_on_loopback_with_a_password():
    runner = SERVICES["runner"]
    assert runner["ports"] == ["${LISTEN_ON:-127.0.0.1}:8080:8080"]
    assert "outside" in runner["networks"] and "SOFTGAUGE_PASSWORD" in runner["environment"]
