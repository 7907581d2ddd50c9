"""OpenAI's Responses API for a model that reasons first, which is how inspect-ai reaches GPT-6."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.serving import Served

LEAST_TOKENS, REASONING_TOKENS = 16, 100


def reply(request, answers):
    """The status and the body. With too little room, the reasoning takes all of it."""
    room = request.get("max_output_tokens") or 10_000
    if room < LEAST_TOKENS:
        message = f"max_output_tokens must be at least {LEAST_TOKENS}"
        return 400, {"error": {"message": message, "type": "invalid_request_error"}}
    body = {"id": "resp_1", "object": "response", "created_at": 0, "model": request["model"]}
    body |= {"parallel_tool_calls": False, "tool_choice": "auto", "tools": [], "output": []}
    if room <= REASONING_TOKENS:
        cause = {"reason": "max_output_tokens"}
        return 200, body | {"status": "incomplete", "incomplete_details": cause}
    [asked] = request["input"]
    text = {"type": "output_text", "text": answers[asked["content"][0]["text"]], "annotations": []}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed"}
    return 200, body | {"status": "completed", "output": [message | {"content": [text]}]}


class ResponsesServer(Served):
    """`answers` are by prompt."""

    def __init__(self, answers):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body = reply(request, answers)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
