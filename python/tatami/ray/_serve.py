"""The HTTP API and page of `tatami serve`, behind Ray Serve, with searches ranked by warm shards."""

from __future__ import annotations

import asyncio
import ipaddress
import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayTaskError

from .. import _native
from .._dataset import absolute
from .._options import PathLike, ResourceOptions
from ._shard import Shard, Version

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.responses import Response
    from typing_extensions import Unpack

_APPLICATION = "tatami"
#: How many searches a shard works on at once. They mostly wait when the files are remote.
_SHARD_CONCURRENCY = 64
#: Places beyond `max_in_flight`, so that the server itself refuses a request, and still answers /healthz.
_SPARE_PLACES = 32


@dataclass(frozen=True)
class Serving:
    """A source that is being served. It stays up until `stop`, or until its Ray cluster ends."""

    url: str

    def stop(self) -> None:
        from ray import serve as ray_serve

        ray_serve.delete(_APPLICATION)


@dataclass(frozen=True)
class _Settings:
    source: str
    at: int | None
    shards: int
    server: dict[str, Any]
    resources: ResourceOptions
    actor_options: Mapping[str, Any]

    def server_options(self) -> _native.ServerOptions:
        return _native.ServerOptions(self.at is None, dict(self.server))


def serve(
    source: PathLike,
    *,
    replicas: int = 1,
    shards: int | None = None,
    at: int | None = None,
    addr: str | None = None,
    token: str | None = None,
    public: bool = False,
    allow_host: Sequence[str] = (),
    max_in_flight: int | None = None,
    timeout: float | None = None,
    max_stale: float | None = None,
    max_k: int | None = None,
    default_k: int | None = None,
    embedder: str | None = None,
    model: str | None = None,
    actor_options: Mapping[str, Any] | None = None,
    **resources: Unpack[ResourceOptions],
) -> Serving:
    """Serves `source` from `replicas` copies, each of which divides its files among `shards` actors.

    There is a shard for each machine unless `shards` says otherwise. `actor_options` are Ray's, for each shard. The
    rest mean what the flags of `tatami serve` do, with times in seconds. It returns once the shards are warm.
    """
    from ray import serve as ray_serve

    if replicas < 1 or (shards is not None and shards < 1):
        raise ValueError("replicas and shards must be at least 1")
    server = {
        "addr": addr,
        "token": os.environ.get("TATAMI_TOKEN") if token is None else token,
        "public": public,
        "allow_host": [allow_host] if isinstance(allow_host, str) else list(allow_host),
        "max_in_flight": max_in_flight,
        "timeout": timeout,
        "max_stale": max_stale,
        "max_k": max_k,
        "default_k": default_k,
        "embedder": embedder,
        "model": model,
    }
    # A mistake is raised here, and not in a replica that Ray would keep starting again.
    options = _native.ServerOptions(at is None, dict(server))
    if options.port == 0:
        raise ValueError("addr needs a port: Ray Serve cannot pick a free one")
    _native.Dataset(absolute(source), at, dict(resources))
    if not ray.is_initialized():
        ray.init()
    machines = len([node for node in ray.nodes() if node["Alive"]])  # type: ignore[no-untyped-call]
    settings = _Settings(absolute(source), at, shards or machines, server, resources, actor_options or {})

    ray_serve.start(http_options={"host": options.host, "port": options.port})
    deployment = ray_serve.deployment(
        num_replicas=replicas,
        max_ongoing_requests=options.max_in_flight + _SPARE_PLACES,
        ray_actor_options={"num_cpus": 0},
        # Queries are users' text, which `tatami serve` does not log either.
        logging_config={"enable_access_log": False},
    )(_Replica)
    ray_serve.run(deployment.bind(settings), name=_APPLICATION, route_prefix="/")
    host = f"[{options.host}]" if ":" in options.host else options.host
    return Serving(f"http://{host}:{options.port}/")


class _Replica:
    """Hands each request to the server's own routes."""

    def __init__(self, settings: _Settings) -> None:
        options = settings.server_options()
        dataset = _native.Dataset(settings.source, settings.at, dict(settings.resources))
        ranker = _Ranker(settings, options.timeout)
        ray.get(ranker.prepare(dataset, ""))
        self._service = _native.Service(dataset, options, ranker)
        self._threads = ThreadPoolExecutor(options.max_in_flight + _SPARE_PLACES)
        self._max_body_bytes = options.max_body_bytes
        self._timeout = options.timeout
        self._is_for_loopback = not settings.server["token"] and not settings.server["public"]

    async def __call__(self, request: Request) -> Response:
        from starlette.requests import ClientDisconnect
        from starlette.responses import JSONResponse, Response

        scope = request.scope
        # A Ray Serve that was running already keeps its own address, which other machines may reach.
        if self._is_for_loopback and not _is_loopback(scope.get("server")):
            return JSONResponse({"error": "this server has no token, so it answers only on loopback"}, 403)
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        sent = b""
        try:
            if request.method == "POST":
                sent = await asyncio.wait_for(_read_body(request, self._max_body_bytes), self._timeout)
        except (asyncio.TimeoutError, ClientDisconnect):
            return JSONResponse({"error": "the request's body did not arrive within the time limit"}, 400)
        status, headers, body = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._service.answer, request.method, target, request.headers.raw, sent
        )
        response = Response(body, status)
        response.raw_headers = headers
        return response


async def _read_body(request: Request, limit: int) -> bytes:
    """At most one byte more than `limit`, from which the server can tell that a body is too long."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk[: limit + 1 - len(body)]
        if len(body) > limit:
            break
    return bytes(body)


def _is_loopback(address: tuple[str, int] | None) -> bool:
    return address is not None and ipaddress.ip_address(address[0]).is_loopback


class _Ranker:
    """The shards of one replica, which end with it. The server calls it from many threads."""

    def __init__(self, settings: _Settings, timeout: float) -> None:
        # Ray starts a lost shard again, and repeats its calls. The time limit ends a search that still gets no answer.
        actor: Any = ray.remote(Shard).options(
            **{
                "num_cpus": 0,
                "scheduling_strategy": "SPREAD",
                "max_concurrency": _SHARD_CONCURRENCY,
                "max_restarts": -1,
                "max_task_retries": -1,
                **settings.actor_options,
            }
        )
        count = settings.shards
        self._shards = [actor.remote(settings.source, number, count, settings.resources) for number in range(count)]
        self._timeout = timeout
        self._known: tuple[str, Version] | None = None

    def prepare(self, dataset: _native.Dataset, fingerprint: str) -> list[Any]:
        version = self._version(dataset, fingerprint)
        return [shard.prepare.remote(version) for shard in self._shards]

    def rank(self, dataset: _native.Dataset, fingerprint: str, search: _native.DistributedSearch) -> list[bytes]:
        deadline = time.monotonic() + self._timeout
        version = self._version(dataset, fingerprint)
        message = search.to_bytes()
        of_each_part = self._ask_all(lambda shard: shard.statistics.remote(version, message), deadline)
        statistics = search.merge_statistics(of_each_part)
        return self._ask_all(lambda shard: shard.hits.remote(version, message, statistics), deadline)

    def _ask_all(self, call: Callable[[Any], Any], deadline: float) -> list[bytes]:
        """Every shard's answer, or an exception."""
        try:
            return ray.get([call(shard) for shard in self._shards], timeout=max(0.0, deadline - time.monotonic()))
        except RayTaskError as error:
            raise error.cause from None

    def _version(self, dataset: _native.Dataset, fingerprint: str) -> Version:
        known = self._known
        if known is None or known[0] != fingerprint:
            known = self._known = fingerprint, Version(dataset.version, dataset.fingerprint())
        return known[1]
