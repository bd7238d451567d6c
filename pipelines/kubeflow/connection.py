"""A `kfp.Client` that talks to one given server, never hangs, and fails in plain words."""

import json
import os
import re
import warnings
from typing import Any

import kfp
import kfp_server_api
import urllib3

from adanet_tfx.errors import InputError

_ADVICE = {
    401: "Give a current bearer token in $KFP_TOKEN or with --token-file.",
    403: "Check --namespace, and that the token's owner may use pipelines there.",
    404: "Check --host: it needs KFP 2.5 or later, and ends in /pipeline on a full Kubeflow.",
}


class ServerError(RuntimeError):
    """The server failed or did not answer. Unlike a refusal, trying again may help."""


def connect(
    host: str, *, token: str | None = None, ca_file: str | None = None, timeout: float = 60.0
) -> kfp.Client:
    """Returns a client for `host`, having sent nothing yet."""
    # Given no host, the SDK would go looking for a cluster.
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", host):
        raise InputError("--host must be the KFP server's URL, such as http://localhost:8888.")
    token = token.strip() if token else None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise InputError("The bearer token must be one word of ASCII, without the word Bearer.")
    if ca_file and not os.path.isfile(ca_file):
        raise InputError(f"--ca-file {ca_file} does not exist.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # announces that it needs KFP 2
        client = _Client(host=host, existing_token=token, ssl_ca_cert=ca_file)
    # The SDK sets no time-out and has no public way to set one. Its services share this pool.
    rest = client._run_api.api_client.rest_client
    rest.pool_manager = _Transport(rest.pool_manager, host=host, token=token, timeout=timeout)
    return client


class _Client(kfp.Client):
    def get_kfp_healthz(self, sleep_duration: int = 0) -> Any:
        """Keeps the constructor from retrying for 25 s, then guessing and saving a namespace."""
        return kfp_server_api.V2beta1GetHealthzResponse(multi_user=False)

    def _is_inverse_proxy_host(self, host: str) -> bool:
        """Keeps the SDK from asking `gcloud` for a token because of how a host is spelt."""
        return False


class _Transport:
    """Stands in for the SDK's connection pool, so that every request is checked in one place."""

    def __init__(self, pool: Any, *, host: str, token: str | None, timeout: float) -> None:
        self._pool = pool
        self._host = host
        self._token = token
        self._timeout = timeout

    def request(self, method: str, url: str, **options: Any) -> Any:
        options |= {"timeout": self._timeout, "retries": False, "redirect": False}
        try:
            response = self._pool.request(method, url, **options)
        except urllib3.exceptions.ReadTimeoutError as error:
            effect = "" if method == "GET" else " The request may still take effect."
            raise ServerError(
                f"{self._host} did not answer within {self._timeout:g} s.{effect}"
            ) from error
        except urllib3.exceptions.HTTPError as error:
            raise ServerError(f"Cannot reach {self._host}: {error}") from error
        self._check(response, f"{method} {urllib3.util.parse_url(url).path}")
        return response

    def _check(self, response: Any, request: str) -> None:
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if response.status == 200 and isinstance(answer, dict):
            return
        if response.status < 400:
            raise InputError(
                f"{self._host} answered with a redirect or a page, and not as KFP's API does. "
                f"If that is a login page: {_ADVICE[401]}"
            )
        reason = response.reason
        if isinstance(answer, dict):
            reason = answer.get("message") or answer.get("error_message") or reason
        reason = str(reason).replace(self._token, "***") if self._token else str(reason)
        problem = f"{request} with {response.status}: {reason.rstrip('.')}."
        if response.status >= 500 or response.status == 429:
            raise ServerError(f"{self._host} failed on {problem}")
        raise InputError(f"{self._host} refused {problem} {_ADVICE.get(response.status, '')}")
