"""A model whose vectors can be worked out by hand, and an OpenAI-style endpoint for it on loopback."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DIMENSIONS = 32
#: The words that it understands, and the dimension of each meaning.
MEANINGS = {"sea": 0, "ocean": 0, "moon": 1, "lunar": 1}


def vector_of(text, dimensions=DIMENSIONS):
    """How often each meaning occurs. Any other word counts in a dimension that its hash chooses."""
    vector = [0.01] * dimensions
    for word in text.lower().split():
        vector[MEANINGS.get(word, 2 + zlib.crc32(word.encode()) % (dimensions - 2))] += 1
    return vector


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/embeddings"
        self.model = "toy-1"
        self.dimensions = DIMENSIONS
        #: Gives the status and the body with which to refuse some texts, or None.
        self.refusal = lambda texts: None
        self.requests = []
        self.embedded = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint.requests.append({**request, "authorization": self.headers["Authorization"]})
        status, body = endpoint.refusal(request["input"]) or (200, None)
        if body is None:
            endpoint.embedded += request["input"]
            vectors = [vector_of(text, endpoint.dimensions) for text in request["input"]]
            # Backwards, since only its index ties an item to its text.
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]
            body = {"object": "list", "model": endpoint.model, "data": data}
        reply = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_toy_model():
    with Endpoint() as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        yield endpoint
        endpoint.shutdown()
