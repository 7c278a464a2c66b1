"""A proxy before the S3 server of `.ci/s3-server`, which holds back what clients send, as a distant server would.

Run as a program, it takes the server's port and the delay in seconds, and prints its own.
"""

import asyncio
import os
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager, suppress

DELAY_SECONDS = 0.03
CHUNK = 1 << 20


@contextmanager
def in_front_of_server(delay: float = DELAY_SECONDS) -> Iterator[None]:
    """Points `AWS_ENDPOINT_URL` at the proxy for a while."""
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    command = [sys.executable, __file__, str(urllib.parse.urlsplit(endpoint).port), str(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{int(proxy.stdout.readline())}"
            yield
        finally:
            os.environ["AWS_ENDPOINT_URL"] = endpoint
            proxy.terminate()


async def forward(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
    # Reading goes on during a wait, so a long body is late once and not once for each chunk.
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def read() -> None:
        with suppress(ConnectionError):
            while chunk := await source.read(CHUNK):
                chunks.put_nowait((time.monotonic() + delay, chunk))
        chunks.put_nowait((0, b""))

    reading = asyncio.create_task(read())
    with suppress(ConnectionError):
        while (item := await chunks.get())[1]:
            await asyncio.sleep(item[0] - time.monotonic())
            target.write(item[1])
            await target.drain()
    reading.cancel()
    target.close()


async def serve(server_port: int, delay: float) -> None:
    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port, limit=CHUNK)
        await asyncio.gather(forward(from_client, to_server, delay), forward(from_server, to_client, 0))

    proxy = await asyncio.start_server(connect, "127.0.0.1", 0, limit=CHUNK)
    print(proxy.sockets[0].getsockname()[1], flush=True)
    await proxy.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
