"""With a real model, hybrid ranking beats each of its halves on the Cranfield collection.

The collection is not part of the project. TATAMI_TEST_CRANFIELD names the folder that has cran.all.1400, cran.qry and
cranqrel, and bench/embedder.py says what the model needs. With `-s`, pytest shows the figures.
"""

import os
import statistics
import subprocess
import threading
from pathlib import Path

import pytest

TATAMI = os.environ["TATAMI_BIN"]


@pytest.mark.skipif("TATAMI_TEST_CRANFIELD" not in os.environ, reason="there is no copy of Cranfield")
def test_hybrid_ranking_is_ahead_of_each_half(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    import embedder
    import relevance

    def tatami(*arguments):
        return subprocess.check_output([TATAMI, *arguments], cwd=tmp_path, text=True)

    cranfield = Path(os.environ["TATAMI_TEST_CRANFIELD"])
    relevance.write_inputs(cranfield, tmp_path)
    judgements = relevance.read_judgements(cranfield / "cranqrel")
    tatami("collection", "add", "papers", "documents.jsonl", "--index", "title^3,body", "--stem", "english")

    figures = {}
    with embedder.endpoint() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TATAMI_EMBEDDER", f"http://127.0.0.1:{server.server_port}/v1/embeddings")
        # Each abstract starts with its title.
        tatami("collection", "embed", "papers", "embedding", "--from", "body")
        search = ["search", "papers", "--queries", "queries.tsv", "--match", "any", "-k", "100"]
        for retrieval in ("text", "vector", "hybrid"):
            run = relevance.read_run(tatami(*search, "--format", "trec", "--id-column", "id", "--retrieval", retrieval))
            figures[retrieval] = [
                statistics.mean(measure(run[query], gains) for query, gains in judgements.items())
                for measure in (relevance.ndcg, relevance.average_precision)
            ]
        server.shutdown()

    print("nDCG@10 and MAP@100:", figures)
    for half in ("text", "vector"):
        assert all(both > alone for both, alone in zip(figures["hybrid"], figures[half], strict=True))
