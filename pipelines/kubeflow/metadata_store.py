"""A pod's connection to ML Metadata, with credentials that reach no log."""

import logging
import os

from tfx.orchestration import metadata

from adanet_tfx.errors import InputError

USER_VARIABLE = "MLMD_MYSQL_USER"
PASSWORD_VARIABLE = "MLMD_MYSQL_PASSWORD"


def connect(*, host: str, port: int, database: str) -> metadata.Metadata:
    """Takes the credentials out of the environment, so that no child process inherits them."""
    try:
        user, password = os.environ.pop(USER_VARIABLE), os.environ.pop(PASSWORD_VARIABLE)
    except KeyError as error:
        raise InputError(
            f"${error.args[0]} is not set. It comes from the Kubernetes Secret that "
            "kubeflow.metadata.mysql.secret names."
        ) from None
    config = metadata.mysql_metadata_connection_config(host, port, database, user, password)
    # ML Metadata logs its whole configuration if a user's code turns on debug logging.
    logging.getLogger("absl").addFilter(
        lambda record: not any(isinstance(arg, type(config)) for arg in record.args or ())
    )
    connection = metadata.Metadata(config)
    try:
        with connection:
            return connection
    except RuntimeError as error:
        raise InputError(
            f'Cannot open MySQL database "{database}" at {host}:{port} as "{user}". Check the '
            "address and the Secret, and that the account uses mysql_native_password, the only "
            f"method that ML Metadata knows. {error}"
        ) from None
