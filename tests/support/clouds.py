"""One server on loopback that answers as little of each service's API as its operators need."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DELTA = "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension --conf spark.mine=1"
GLUE_JOBS = {
    "plain": {},
    "defaults": {"DefaultArguments": {"--conf": DELTA}},
    "secret": {"DefaultArguments": {"--conf": "spark.openlineage.transport.auth.apiKey=glue-hunter22"}},
    "locked": {"NonOverridableArguments": {"--conf": DELTA}},
    "shell": {"Command": {"Name": "pythonshell"}},
}
_DATAPROC = "type.googleapis.com/google.cloud.dataproc.v1"


def through(backend):
    """Whatever is not for loopback goes to the backend, as to a proxy."""
    proxies = {"http_proxy": backend.url, "https_proxy": backend.url, "no_proxy": "127.0.0.1,localhost"}
    return {**proxies, **{name.upper(): value for name, value in proxies.items()}}


def _finished_pod(name, container):
    status = {"name": container, "image": "", "imageID": "", "ready": False, "restartCount": 0}
    return {
        "metadata": {"name": name, "namespace": "default", "labels": {}},
        "spec": {"containers": [{"name": container}]},
        "status": {
            "phase": "Succeeded",
            "containerStatuses": [{**status, "state": {"terminated": {"exitCode": 0}}}],
        },
    }


class Clouds:
    def __init__(self):
        self.posted = []
        self._pods, self._running_for = {}, 0
        clouds = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
                action = (self.headers["X-Amz-Target"] or "").rpartition(".")[2]
                route = f"{self.command} {action or urlsplit(self.path).path}"
                if self.command == "POST":
                    clouds.posted.append((route, body))
                answer = clouds.answer(route, body, self.path)
                status, answer = answer if isinstance(answer, tuple) else (200, answer)
                data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_DELETE = do_PATCH = answer

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def sent(self, case):
        """The requests that hold the word `case-<case>`."""
        return [body for _, body in self.posted if f'"case-{case}"' in json.dumps(body)]

    def answer(self, route, body, path):
        """Whatever is launched succeeds at once."""
        routes = {**self._kubernetes(body, path), **self._docker(), **self._dataproc(), **self._aws(body)}
        for pattern, answer in {**routes, **self._databricks(body)}.items():
            if match := re.fullmatch(pattern, route):
                return answer(*match.groups()) if callable(answer) else answer
        return 404, {"message": f"the stand-in has no {route}"}

    def _kubernetes(self, body, path):
        def create():
            name = body["metadata"]["name"]
            self._pods[name] = {**_finished_pod(name, "base"), "metadata": body["metadata"]}
            return body

        def submit():
            name = body["metadata"]["name"] + "-driver"
            self._pods[name] = _finished_pod(name, "spark-kubernetes-driver")
            self._pods[name]["metadata"]["labels"] = body["spec"]["driver"]["labels"]
            return 201, body

        def listed():
            own = (pod for pod in self._pods.values() if pod["metadata"]["labels"]["task_id"] in path)
            return {"items": list(own)}

        return {
            "POST .*/pods": create,
            "GET .*/pods": listed,
            "(?:GET|PATCH) .*/pods/([^/]+)": self._pods.get,
            "DELETE .*/pods/([^/]+)": self._pods.pop,
            "GET .*/events": {"items": [], "metadata": {}},
            "POST /apis/batch/v1/.*/jobs": body,
            "POST .*/sparkapplications": submit,
            "GET .*/sparkapplications/.*/status": {"status": {"applicationState": {"state": "COMPLETED"}}},
            "DELETE .*/sparkapplications/(.*)": lambda name: self._pods.pop(f"{name}-driver"),
        }

    def _docker(self):
        return {
            "GET .*/_ping": b"OK",
            "GET .*/images/json": [{"Id": "image"}],
            "POST .*/(?:containers|services)/create": {"Id": "c", "ID": "s"},
            "GET .*/containers/c/json": {"Config": {"Tty": True}},
            "POST .*/containers/c/(?:start|attach)": b"",
            "POST .*/containers/c/wait": {"StatusCode": 0},
            "GET /v[\\d.]+/tasks": [{"Status": {"State": "complete"}, "ServiceID": "s"}],
            "GET .*/services/s": {},
        }

    def _dataproc(self):
        done = {"name": "operations/1", "done": True}
        metadata = {"@type": f"{_DATAPROC}.BatchOperationMetadata", "batch": "batches/b"}
        return {
            "POST .*/jobs:submit": {"reference": {"jobId": "j"}},
            "POST .*/batches": {**done, "metadata": metadata, "response": {"@type": f"{_DATAPROC}.Batch"}},
            "GET .*/batches/.*": {"state": "SUCCEEDED"},
            "POST .*/workflowTemplates.*:instantiate.*": {
                **done,
                "response": {"@type": "type.googleapis.com/google.protobuf.Empty"},
            },
        }

    def _aws(self, body):
        def glue_job():
            if (job := GLUE_JOBS.get(body["JobName"])) is None:
                return 400, {"__type": "EntityNotFoundException"}
            return {"Job": {"Command": {"Name": "glueetl"}, **job}}

        cluster = {"endpoint": self.url, "certificateAuthority": {"data": "AAAA"}, "arn": "arn"}
        return {
            "POST DescribeCluster": {"Cluster": {}},
            "POST AddJobFlowSteps": {"StepIds": ["s-1"]},
            "POST RunJobFlow": {"JobFlowId": "j-1"},
            "GET /applications/app": {"application": {"state": "STARTED"}},
            "POST /(?:applications|virtualclusters)/.*/jobruns": {
                "jobRunId": "r",
                "id": "r",
                "virtualClusterId": "v",
            },
            "POST GetJob": glue_job,
            "POST CreateJob": {},
            "POST StartJobRun": {"JobRunId": "r"},
            "GET /clusters/eks": {"cluster": cluster},
        }

    def _databricks(self, body):
        def submit():
            if body.get("run_name") == "case-retried" and len(self.sent("retried")) == 1:
                return 400, {"message": "not this time"}
            # The operator asks three times before it defers.
            self._running_for = 3 if body.get("run_name") == "case-deferred" else 0
            return {"run_id": 1}

        def run():
            is_running, self._running_for = self._running_for > 0, self._running_for - 1
            state = {"life_cycle_state": "TERMINATED", "result_state": "SUCCESS", "state_message": ""}
            return {
                "state": {"life_cycle_state": "RUNNING"} if is_running else state,
                "run_page_url": "url",
                "job_id": 1,
            }

        return {"POST /api/.*/jobs/(?:runs/submit|run-now)": submit, "GET /api/.*/jobs/runs/get": run}
