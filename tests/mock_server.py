"""A loopback server that speaks OpenAI's chat protocol, and fails in each way that real ones do.

    with MockServer() as server:
        Agent("mock", base_url=server.url)      # or: ruledx run *server.options
        server.requests                         # every request body, in order

`answer(body)` returns the reply's text, or a `Response`. The default, `follow_rules`, is a
scripted model that sides with the heavier rules in the prompt.
"""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_RULE_LINE = re.compile(r'^(R\d+): .* then .*? = (".*?"|\S.*?)(?: and .*)? \(weight ([\d.]+)', re.M)
_PAPER_RULE = re.compile(r"^(\[.*\]) => (\[.*\]),?$", re.M)
_PAPER_RANGE = re.compile(r"([^\[\],(]+)\(\[(-?[\d.]+|-inf), (-?[\d.]+|inf)\]\)")


def prompt_of(body):
    return "\n\n".join(message["content"] for message in body["messages"])


def follow_rules(body):
    prompt = prompt_of(body)
    if "Outcome = x" in prompt:
        return _follow_paper_rules(prompt)
    weights, ids = {}, {}
    for rule_id, label, weight in _RULE_LINE.findall(prompt):
        label = _unquoted(label)
        weights[label] = weights.get(label, 0) + float(weight)
        ids.setdefault(label, []).append(rule_id)
    label = max(weights, key=weights.get) if weights else _last_label(body)
    return json.dumps({"outcome": label, "rules": ids.get(label, []), "reason": "Scripted."})


def _follow_paper_rules(prompt):
    patient = json.JSONDecoder().raw_decode(prompt, prompt.rindex("sample: {") + 8)[0]
    labels = re.search(r'x is (".*?") or (".*?")', prompt).groups()
    cited = {json.loads(label): [] for label in labels}
    for when, then in _PAPER_RULE.findall(prompt):
        ranges = [(patient.get(n.strip()), a, b) for n, a, b in _PAPER_RANGE.findall(when)]
        if all(isinstance(x, int | float) and float(a) <= x <= float(b) for x, a, b in ranges):
            for label in cited:
                cited[label] += [f"{when} => {then}"] if f"({label})" in then else []
    label = max(cited, key=lambda label: len(cited[label]))
    return f"Outcome = {label}\nRules = [{'; '.join(cited[label][:4])}]"


def _last_label(body):
    if schema := body.get("response_format"):
        fields = schema["json_schema"]["schema"]["properties"]
        return fields["outcome"]["enum"][-1] if "outcome" in fields else "no"
    offered = re.search(r'Decide .*(".*?")', prompt_of(body))
    return json.loads(offered[1]) if offered else "0"


def _unquoted(label):
    return json.loads(label) if label.startswith('"') else label


@dataclass
class Response:
    # JSON, bytes to send as they are, or None to drop the connection.
    content: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(body, text, *, finish="stop", refusal=None, prompt_tokens=None, **extra):
    tokens = len(prompt_of(body)) // 4 if prompt_tokens is None else prompt_tokens
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return Response(
        {
            "object": "chat.completion",
            "model": f"{body['model']}-served",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": tokens,
                "completion_tokens": len(text or "") // 4,
                "prompt_tokens_details": {"cached_tokens": tokens // 2},
            },
            **extra,
        }
    )


def error(status, message="", *, headers=None, **details):
    return Response({"error": {"message": message, **details}}, status, headers or {})


def reasoning(body, text, field="reasoning_content"):
    """A reply with no content."""
    response = completion(body, "")
    response.content["choices"][0]["message"][field] = text
    return response


# Faults that asking again gets past.
FAILURES = {
    "408": lambda body: error(408, "Request timeout"),
    "409": lambda body: error(409, "Conflict"),
    "429": lambda body: error(
        429, "Rate limit reached", code="rate_limit_exceeded", headers={"retry-after-ms": "5"}
    ),
    "500": lambda body: error(500, "The server had an error"),
    "502 page": lambda body: Response(b"<html>Bad gateway</html>", 502),
    "503": lambda body: error(503, "Overloaded"),
    "dropped": lambda body: Response(None),
    "empty object": lambda body: Response({}),
    "bare string": lambda body: Response("ok"),
    "broken JSON": lambda body: Response(b'{"choices": [{"mess'),
    "no choices": lambda body: Response({"choices": []}),
    "error in a 200": lambda body: error(
        200, "Provider returned error", code=502, metadata={"raw": "upstream timed out"}
    ),
    "error as the finish": lambda body: completion(body, follow_rules(body), finish="error"),
    "aborted": lambda body: completion(body, follow_rules(body), finish="abort"),
}
GARBLED = {
    "empty": lambda body: "",
    "null": lambda body: completion(body, None),
    "rambling": lambda body: "As a language model I have many thoughts about this patient.",
    "half": lambda body: follow_rules(body)[:-12],
    "unknown label": lambda body: '{"outcome": "perhaps", "rules": []}',
    "refusal": lambda body: completion(body, None, refusal="I can't help with that."),
    "length": lambda body: completion(body, follow_rules(body), finish="length"),
    "filtered prompt": lambda body: error(400, "Filtered", code="content_filter"),
    "filter": lambda body: completion(body, follow_rules(body), finish="content_filter"),
    "moderation": lambda body: error(403, "Flagged", code=403, metadata={"reasons": ["self-harm"]}),
    "invalid JSON": lambda body: error(400, "Failed to generate JSON", code="json_validate_failed"),
    "thoughts": lambda body: reasoning(body, f"Perhaps {follow_rules(body)}, but let me check."),
}


class MockServer:
    def __init__(self, answer=follow_rules, *, delay=0.0, keep=True):
        """`delay` is the seconds that each answer takes. `keep=False` stores no requests."""
        self.answer, self.delay, self._keep = answer, delay, keep
        self.requests, self.headers, self.paths = [], [], []
        self.count = self.active = self.most_active = 0
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.options = ["--model", "mock", "--base-url", self.url]
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, headers, body):
        due = time.monotonic() + self.delay
        with self._lock:
            self.count += 1
            self.active += 1
            self.most_active = max(self.most_active, self.active)
            if self._keep:
                self.requests.append(body)
                self.headers.append({name.lower(): value for name, value in headers.items()})
                self.paths.append(path)
        try:
            if not path.startswith("/v1/chat/completions"):
                return Response(b"404 page not found", 404)
            answer = self.answer(body)
            time.sleep(max(0, due - time.monotonic()))
            return answer if isinstance(answer, Response) else completion(body, answer)
        finally:
            with self._lock:
                self.active -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Clients are killed and cancelled on purpose.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers["content-length"])
        sent = self.rfile.read(length)
        response = Response(None)
        if len(sent) == length:
            response = self.server.mock.respond(self.path, self.headers, json.loads(sent))
        if response.content is None:
            self.close_connection = True
            return
        content = response.content
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(response.status)
        headers = {"content-type": "application/json", "content-length": len(content)}
        for name, value in {**headers, **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
