"""KFP's REST API in memory, on loopback: what `submit` and `schedule` need of it, and faults."""

import dataclasses
import email
import http.server
import itertools
import json
import threading
import urllib.parse

PAGE_SIZE = 2  # whatever is asked for, so that short lists already span pages
HANG = "hang"
LISTS = {
    "experiments": ("experiments", "experiment_id"),
    "pipelines": ("pipelines", "pipeline_id"),
    "versions": ("pipeline_versions", "pipeline_version_id"),
    "runs": ("runs", "run_id"),
    "recurringruns": ("recurringRuns", "recurring_run_id"),
}


@dataclasses.dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None = None
    files: dict = dataclasses.field(default_factory=dict)
    answer: dict | None = None


class FakeKfp(http.server.ThreadingHTTPServer):
    """`fault(request)` may return a status or HANG. `run_states` are reported poll by poll."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.items = {kind: [] for kind in LISTS}
        self.requests = []
        self.fault = lambda request: None
        self.run_states = ["SUCCEEDED"]
        self.most_active_schedules = 0
        self.closing = threading.Event()
        self._ids = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def active_schedules(self):
        return [run for run in self.items["recurringruns"] if run["status"] == "ENABLED"]

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def add(self, kind, **fields):
        self.items[kind].append({LISTS[kind][1]: f"id-{next(self._ids)}", **fields})
        return self.items[kind][-1]

    def answer(self, request):
        query, body = request.query, request.body
        match [request.method, *request.path.removeprefix("/apis/v2beta1/").split("/")]:
            case ["GET", "pipelines", parent, "versions"]:
                return self._page("versions", query, pipeline_id=parent)
            case ["GET", kind]:
                return self._page(kind, query)
            case ["GET", "runs", run_id]:
                run = self._find("runs", run_id)
                run["state"] = self.run_states.pop(0) if self.run_states else run["state"]
                step = {"display_name": "Pusher", "state": run["state"]}
                return run | {"run_details": {"task_details": [step]}}
            case ["POST", "pipelines", "upload"]:
                scope = {"namespace": query.get("namespace", "")}
                return self.add("pipelines", display_name=query["name"], **scope)
            case ["POST", "pipelines", "upload_version"]:
                parent = self._find("pipelines", query["pipelineid"])["pipeline_id"]
                return self.add("versions", display_name=query["name"], pipeline_id=parent)
            case ["POST", "experiments"]:
                return self.add("experiments", **body)
            case ["POST", "runs"]:
                return self.add("runs", **body, state="PENDING")
            case ["POST", "recurringruns"]:
                return self.add("recurringruns", **body, status=body["mode"] + "D")
            case ["POST", "recurringruns", action]:
                run_id, mode = action.split(":")
                run = self._find("recurringruns", run_id)
                run |= {"mode": mode.upper(), "status": mode.upper() + "D"}
                return {}
            case ["DELETE", "recurringruns", run_id]:
                self.items["recurringruns"].remove(self._find("recurringruns", run_id))
                return {}
        raise AssertionError(f"unexpected request: {request}")

    def _find(self, kind, item_id):
        [item] = [item for item in self.items[kind] if item[LISTS[kind][1]] == item_id]
        return item

    def _page(self, kind, query, **parent):
        [where] = json.loads(query["filter"])["predicates"]
        wanted = where.get("string_values", {}).get("values")
        wanted = wanted or [where.get("string_value") or where["stringValue"]]
        items = [
            item
            for item in self.items[kind]
            if item[where["key"]] in wanted and parent.items() <= item.items()
        ]
        start = int(query.get("page_token") or 0)
        page = {LISTS[kind][0]: items[start : start + PAGE_SIZE]} if items else {}
        if start + PAGE_SIZE < len(items):
            page["next_page_token"] = str(start + PAGE_SIZE)
        return page


class _Handler(http.server.BaseHTTPRequestHandler):
    def handle_any(self):
        server, request = self.server, self._read()
        server.requests.append(request)
        status = server.fault(request) or 200
        if status == HANG:
            server.closing.wait()
            return
        if status == 200:
            request.answer = json.loads(json.dumps(server.answer(request)))
        active = len(server.active_schedules)
        server.most_active_schedules = max(server.most_active_schedules, active)
        refusal = {"message": f"no, {self.headers['authorization']}"}
        content = json.dumps(request.answer if status == 200 else refusal).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("Location", f"{server.url}/login")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = handle_any

    def _read(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, query, headers)
        content = self.rfile.read(int(headers.get("content-length", 0)))
        if self.headers.get_content_maintype() == "multipart":
            head = f"Content-Type: {headers['content-type']}\n\n".encode()
            for part in email.message_from_bytes(head + content).get_payload():
                name = part.get_param("name", header="content-disposition")
                request.files[name] = part.get_payload(decode=True).decode()
        elif content:
            request.body = json.loads(content)
        return request

    def log_message(self, *_):
        pass
