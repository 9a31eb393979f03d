"""Asks the real kube-scheduler which nodes pass its filters for each pending pod, without letting it bind any."""

import json
import logging
import threading
from dataclasses import dataclass

from werkzeug import Request, Response
from werkzeug.serving import make_server


@dataclass(frozen=True)
class Verdict:
    fitting_nodes: frozenset[str]
    explanation: str  # The scheduler's own words on why the other nodes failed.


class Judge:
    """A scheduler extender. It is shown the nodes that passed every filter, notes them, and refuses them all."""

    def __init__(self, api):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._api = api
        self._fitting, self._explanations = {}, {}
        self._heard = threading.Condition()
        self._server = make_server("127.0.0.1", 0, Request.application(self._filter), threaded=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self._api.follow("/api/v1/pods", self._on_pod)
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def verdicts(self, uids):
        """By pod UID. The scheduler starts only now, so that it judges no pod before it has read the whole cluster."""
        extender = {"urlPrefix": f"http://127.0.0.1:{self._server.port}", "filterVerb": "f", "nodeCacheCapable": True}
        self._api.start_scheduler(
            clientConnection={"qps": 5000, "burst": 5000},
            extenders=[extender | {"httpTimeout": "60s"}],
            profiles=[{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],  # No preemption.
        )
        try:
            with self._heard:
                assert self._heard.wait_for(lambda: self._explanations.keys() >= uids, 120), "pods were left untried"
        finally:
            self._api.stop_scheduler()
        return {uid: Verdict(self._fitting.get(uid, frozenset()), self._explanations[uid]) for uid in uids}

    def _filter(self, request):
        asked = request.get_json()
        self._fitting[asked["Pod"]["metadata"]["uid"]] = frozenset(asked["NodeNames"])
        refusal = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(asked["NodeNames"], "fit")}
        return Response(json.dumps(refusal), content_type="application/json")

    def _on_pod(self, _, pod):
        for condition in pod["status"].get("conditions", []):
            if condition.get("reason") == "Unschedulable":
                with self._heard:
                    self._explanations[pod["metadata"]["uid"]] = condition["message"]
                    self._heard.notify()
