import getpass
import socket
import subprocess

import pytest
import yaml

from tests.pipelines.kubeflow.cluster.control_plane import control_plane
from tests.pipelines.kubeflow.cluster.pods import CREDENTIALS, SECRET
from tests.pipelines.kubeflow.cluster.servers import REPOSITORY, free_port, serving, tool


@pytest.fixture(scope="module")
def mysql(tmp_path_factory):
    """The `metadata.mysql` section for a new server, set up as deploy/mysql.yaml sets it up."""
    folder, port = tmp_path_factory.mktemp("mysql"), free_port()
    manifests = yaml.safe_load_all((REPOSITORY / "deploy/mysql.yaml").read_text())
    [server] = [manifest for manifest in manifests if manifest["kind"] == "StatefulSet"]
    [container] = server["spec"]["template"]["spec"]["containers"]
    options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    options += [*container["args"], "--innodb-flush-method=nosync"]
    subprocess.run(
        [tool("cluster/bin/mysqld"), *options, "--initialize-insecure"],
        check=True,
        capture_output=True,
    )
    user, password = CREDENTIALS["username"], CREDENTIALS["password"]
    (folder / "init.sql").write_text(
        f"CREATE DATABASE churn;\nCREATE USER '{user}' IDENTIFIED BY '{password}';\n"
        f"GRANT ALL ON churn.* TO '{user}';\n"
    )
    options += ["--bind-address=127.0.0.1", f"--port={port}", "--mysqlx=OFF", "--socket=socket"]
    options += ["--skip-name-resolve", f"--init-file={folder}/init.sql"]

    def greets():
        with socket.create_connection(("127.0.0.1", port)) as connection:
            return connection.recv(1)

    with serving("mysqld", options, folder=folder, ready=greets):
        yield {"host": "127.0.0.1", "port": port, "database": "churn", "secret": SECRET}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as api:
        yield api
