import os
import re
import subprocess
import sys

import pytest

from adanet_tfx.pipelines import cli
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.cluster.servers import free_port
from tests.pipelines.kubeflow.fake_server import HANG


def test_compiling_gives_the_same_bytes_in_another_process(write_config, tmp_path):
    arguments = ["compile", "--config", write_config(), "--output"]
    assert cli.main([*arguments, str(tmp_path / "here.yaml")]) == 0
    program = os.path.join(os.path.dirname(sys.executable), "adanet-tfx")
    env = os.environ | {"PYTHONHASHSEED": "1"}
    del env["TF_CPP_MIN_LOG_LEVEL"]
    command = [program, *arguments, "new/there.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)
    assert done.stdout == b"Wrote new/there.yaml\n"
    # TensorFlow 2.21 reports a missing CUDA driver whatever its log level.
    assert all(b"cuda" in line or b"InitializeLog" in line for line in done.stderr.splitlines())
    package = (tmp_path / "here.yaml").read_text()
    assert package == (tmp_path / "new/there.yaml").read_text()
    assert tasks_of(package)["Pusher"].defaults == {"data": "/data/churn", "time_budget": 60.0}


@pytest.mark.parametrize(
    ("top", "kubeflow", "message"),
    [
        ({"kubeflow": None}, {}, "no kubeflow: section"),
        ({"root": "/tmp/churn"}, {}, "would be lost between pods"),
        ({}, {"metadata": {"mysql": {"password": "hunter2"}}}, "Kubernetes Secret"),
        ({}, {"trainer": {"tpu": {"type": "tpu-v6e-slice", "topology": "3x3"}}}, "no topology"),
    ],
)
def test_compile_refuses_and_writes_nothing(write_config, tmp_path, capsys, top, kubeflow, message):
    output = tmp_path / "out.yaml"
    config = write_config(top, **kubeflow)
    assert cli.main(["compile", "--config", config, "--output", str(output)]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "hunter2" not in error
    assert not output.exists()


def test_submit_uploads_a_version_once_and_starts_a_run_of_it(on_server, kfp_server, capsys):
    assert on_server("submit", "--wait") == 0
    capsys.readouterr()
    assert on_server("submit", "--data", "/data/other", "--time-budget", "5") == 0
    [version], [_, run] = kfp_server.items["versions"], kfp_server.items["runs"]
    assert run["pipeline_version_reference"].items() <= version.items()
    assert run["runtime_config"]["parameters"] == {"data": "/data/other", "time_budget": 5.0}
    assert capsys.readouterr().out == f"{kfp_server.url}/#/runs/details/{run['run_id']}\n"
    [upload] = [r for r in kfp_server.requests if r.path.endswith("upload_version")]
    assert "AdaNetTrainer" in tasks_of(upload.files["uploadfile"])


def test_submit_refuses_while_this_pipeline_is_running(on_server, kfp_server, capsys):
    for _ in range(3):  # other people's runs fill the first page
        kfp_server.add("runs", state="RUNNING", pipeline_version_reference={"pipeline_id": "x"})
    assert on_server("submit") == 0
    assert on_server("submit") == 2
    assert "already running" in capsys.readouterr().err
    assert len(kfp_server.items["runs"]) == 4


@pytest.mark.parametrize(
    ("states", "status", "message"),
    [
        (["PENDING", "RUNNING", "SUCCEEDED"], 0, "SUCCEEDED"),
        (["RUNNING", "FAILED"], 1, "FAILED in Pusher"),
        (["CANCELING", "CANCELED"], 1, "CANCELED"),
    ],
)
def test_waiting_rides_out_server_faults(on_server, kfp_server, capsys, states, status, message):
    faults = [None, 503, 503]
    kfp_server.run_states = states
    kfp_server.fault = lambda request: "/runs/" in request.path and faults and faults.pop()
    assert on_server("submit", "--wait") == status
    assert message in capsys.readouterr().out


def test_waiting_gives_up_when_asked_to(on_server, kfp_server, capsys):
    kfp_server.run_states = ["RUNNING"]
    assert on_server("submit", "--wait", "0.05") == 1
    assert "The run goes on" in capsys.readouterr().out


def test_token_namespace_and_account_reach_the_server(
    on_server, kfp_server, write_config, tmp_path
):
    write_config(namespace="ignored", service_account="robot")
    (tmp_path / "token").write_text("t0ken\n")
    options = ["--namespace", "kubeflow", "--token-file", str(tmp_path / "token")]
    assert on_server("submit", *options) == on_server("schedule", *options) == 0
    assert {request.headers["authorization"] for request in kfp_server.requests} == {"Bearer t0ken"}
    lists = [r for r in kfp_server.requests if r.method == "GET" and "versions" not in r.path]
    assert {request.query["namespace"] for request in lists} == {"kubeflow"}
    items = kfp_server.items
    assert {item["namespace"] for item in items["experiments"] + items["pipelines"]} == {"kubeflow"}
    assert {item["service_account"] for item in items["runs"] + items["recurringruns"]} == {"robot"}


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (401, 2, "refused GET .* 401.* bearer token"),
        (403, 2, "Check --namespace"),
        (302, 2, "login page"),
        (500, 1, "failed on GET"),
        (HANG, 1, "did not answer within 0.2 s"),
    ],
)
def test_faults_are_explained(on_server, kfp_server, capsys, monkeypatch, fault, status, message):
    monkeypatch.setenv("KFP_TOKEN", "t0ken")
    kfp_server.fault = lambda request: fault
    timeout = "0.2" if fault == HANG else "60"
    assert on_server("submit", "--request-timeout", timeout) == status
    error = capsys.readouterr().err
    assert re.search(message, error)
    assert "t0ken" not in error
    assert len(kfp_server.requests) == 1


def test_a_server_that_is_down_is_named(on_server, capsys):
    host = f"http://127.0.0.1:{free_port()}"
    assert on_server("schedule", "--list", "--host", host) == 1
    assert f"Cannot reach {host}" in capsys.readouterr().err


@pytest.mark.parametrize("host", ["", " ", "127.0.0.1:8888", "http://"])
def test_no_client_is_made_without_a_host(on_server, monkeypatch, capsys, host):
    monkeypatch.delattr("adanet_tfx.pipelines.kubeflow.connection._Client")
    assert on_server("submit", "--host", host) == 2
    assert "--host must be" in capsys.readouterr().err


def test_scheduling_is_idempotent_and_prints_the_next_times(on_server, kfp_server, capsys):
    assert on_server("schedule") == 0
    [schedule] = kfp_server.active_schedules
    assert schedule["trigger"] == {"cron_schedule": {"cron": "0 0 2 * * *"}}
    assert (schedule["max_concurrency"], schedule["no_catchup"]) == ("1", True)
    assert capsys.readouterr().out.count("02:00 UTC") == 3

    writes = len(kfp_server.writes)
    assert on_server("schedule") == 0
    assert len(kfp_server.writes) == writes
    assert "already up to date" in capsys.readouterr().out


@pytest.mark.parametrize(
    "change",
    [
        {"image": "example.com/churn:2"},
        {"experiment": "another"},
        {"service_account": "robot"},
        {"schedule": {"cron": "0 2 * * *", "catch_up": True}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_replaces_the_schedule(on_server, kfp_server, write_config, change):
    on_server("schedule")
    [old] = kfp_server.active_schedules
    write_config(**change)
    assert on_server("schedule") == 0
    [new] = kfp_server.items["recurringruns"]
    assert new is not old
    assert new["status"] == "ENABLED"
    assert kfp_server.most_active_schedules == 1


@pytest.mark.parametrize("write", range(4), ids=["create", "disable", "enable", "delete"])
def test_a_change_that_fails_midway_is_finished_by_the_next(on_server, kfp_server, write):
    on_server("schedule")
    failing = len(kfp_server.writes) + write + 1
    kfp_server.fault = lambda request: len(kfp_server.writes) == failing and 500
    assert on_server("schedule", "--cron", "0 5 * * *") == 1
    kfp_server.fault = lambda request: None
    assert on_server("schedule", "--cron", "0 5 * * *") == 0
    [schedule] = kfp_server.items["recurringruns"]
    assert schedule["status"] == "ENABLED"
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 0 5 * * *"
    assert kfp_server.most_active_schedules == 1


def test_pause_resume_list_and_remove_leave_other_schedules_alone(on_server, kfp_server, capsys):
    # They have our name and fill the first page.
    others = [
        kfp_server.add("recurringruns", display_name="churn", status="ENABLED") for _ in "abc"
    ]
    on_server("schedule")
    ours = kfp_server.items["recurringruns"][-1]

    assert on_server("schedule", "--pause") == 0
    assert kfp_server.active_schedules == others
    capsys.readouterr()
    assert on_server("schedule", "--list") == 0
    assert capsys.readouterr().out == 'churn is paused at "0 2 * * *".\n'
    assert on_server("schedule") == 0
    assert kfp_server.active_schedules == [*others, ours]
    assert on_server("schedule", "--remove") == 0
    assert kfp_server.items["recurringruns"] == others
    assert "has no schedule" in capsys.readouterr().out


def test_a_bad_or_missing_cron_sends_nothing(on_server, kfp_server, write_config):
    assert on_server("schedule", "--cron", "0 0 2 * * *") == 2
    write_config(schedule=None)
    assert on_server("schedule") == 2
    assert kfp_server.requests == []
