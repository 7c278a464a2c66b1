"""What tasks share."""

import functools
import pickle

import ray

from .._dataset import Dataset, open
from .._options import PathLike


def cluster_cpus() -> int:
    if not ray.is_initialized():
        ray.init()
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


def opened(source: PathLike | Dataset) -> Dataset:
    return source if isinstance(source, Dataset) else open(source)


def ticket_for(dataset: Dataset) -> bytes:
    """Lets a task open the very same version, on the one core that Ray gives it."""
    reopen, (source, version, resources, fingerprint) = dataset.__reduce__()
    return pickle.dumps((reopen, (source, version, {**resources, "threads": 1}, fingerprint)))


@functools.lru_cache(maxsize=2)
def dataset_of(ticket: bytes) -> Dataset:
    """Kept between tasks, so that a worker opens each file once."""
    reopen, arguments = pickle.loads(ticket)
    dataset: Dataset = reopen(*arguments)
    return dataset
