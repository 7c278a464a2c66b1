"""Serves all-MiniLM-L6-v2 on loopback, as an OpenAI-style embeddings endpoint.

usage: python bench/embedder.py [PORT]

It needs onnxruntime, tokenizers and huggingface_hub, and downloads the model (90 MB) once. The model is by the Sentence
Transformers project, under the Apache 2.0 licence.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

NAME = "all-MiniLM-L6-v2"
REPOSITORY = f"Xenova/{NAME}"
#: The length that the model's makers cut texts to.
MAX_TOKENS = 256


class MiniLM:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()
        self.session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    def __call__(self, texts: list[str]) -> np.ndarray:
        """The mean of each text's token vectors, scaled to length 1."""
        encoded = self.tokenizer.encode_batch(texts)
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        tokens = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = (tokens * mask[:, :, None].astype("f4")).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def endpoint(port: int = 0) -> HTTPServer:
    model = MiniLM()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(model(texts).tolist())]
            reply = json.dumps({"object": "list", "model": NAME, "data": data}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *arguments: object) -> None:
            pass

    return HTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    server = endpoint(int(sys.argv[1]) if sys.argv[1:] else 8081)
    print(f"http://127.0.0.1:{server.server_port}/v1/embeddings", flush=True)
    server.serve_forever()
