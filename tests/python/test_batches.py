"""The sizes of the batches that pyarrow's dataset interface gives."""

import pyarrow as pa
import pyarrow.dataset as ds
import pytest


@pytest.mark.parametrize(("size", "expected"), [(400, [400, 400, 200]), (40, [40] * 25), (5000, [1000])])
def test_batches_have_the_size_that_is_asked_for(pages, size, expected):
    batches = list(pages.to_batches(columns=["id"], batch_size=size))
    assert [len(batch) for batch in batches] == expected
    assert pa.Table.from_batches(batches)["id"].to_pylist() == list(range(1000))


def test_batches_are_filled_after_the_filter(pages):
    batches = pages.to_batches(filter=ds.field("meta", "depth") == 0, batch_size=150)
    assert [len(batch) for batch in batches] == [150, 50]


def test_a_scanners_batches_are_no_larger_than_is_asked_for(pages):
    sizes = [len(batch) for batch in pages.scanner(batch_size=30).to_batches()]
    assert (max(sizes), sum(sizes)) == (30, 1000)


def test_a_batch_has_at_least_one_row(pages):
    with pytest.raises(ValueError, match="batch_size"):
        pages.to_batches(batch_size=0)
