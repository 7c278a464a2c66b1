"""The random orders, worked out without tatami. Other programs reproduce one, and a saved position is a place in the other."""

ROUNDS = 12
MIN_BITS = 6


def split_mix(start: int, number: int) -> int:
    """Output `number`, from 0, of SplitMix64."""
    word = (start + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def shuffle(rows: int, seed: int) -> list[int]:
    """The order of `cat --shuffle`, as docs/training.md gives it."""
    return sorted(range(rows), key=lambda row: split_mix(split_mix(seed, 0), row))


def epoch(rows: int, block_rows: int, seed: int, number: int) -> list[int]:
    """The order of one epoch of a shuffled scan. Its blocks start at a random row, and a last, short one stays last."""
    key = split_mix(split_mix(seed, 0), number)
    blocks = rows // block_rows
    bits = max((blocks - 1).bit_length(), MIN_BITS)
    low_size = 2 ** (bits // 2)
    high_size = 2**bits // low_size

    def moved(block: int) -> int:
        """A Feistel network, applied until it gives the number of a block."""
        high, low = divmod(block, low_size)
        for turn in range(0, ROUNDS, 2):
            low = (low + split_mix(split_mix(key, turn), high)) % low_size
            high = (high + split_mix(split_mix(key, turn + 1), low)) % high_size
        block = high * low_size + low
        return block if block < blocks else moved(block)

    first = split_mix(key, ROUNDS)
    starts = [moved(block) * block_rows for block in range(blocks)] + [blocks * block_rows]
    return [(first + start + row) % rows for start in starts for row in range(block_rows)][:rows]
