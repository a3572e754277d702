"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "s3cret-of-the-webhook"


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/services/{SECRET}"
        self.posts = []
        self.status = 200
        self.connections = 0

    def get_request(self):
        self.connections += 1
        return super().get_request()

    def texts(self, event):
        return [post["text"] for post in self.posts if post["event"] == event]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
