"""The uniform numbers of the resamples, from NumPy's PCG64, and the same numbers made on a device.

PCG64 (O'Neill 2014) steps a 128-bit state by `state * MULTIPLIER + increment`. Any number of steps is another
such map, so each number can be made on its own, from its member's first state and its place.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Tensor

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
HALF = np.uint64(2**32 - 1)  # the lower half of a word


def uniforms(seed: int, members: range, size: int, purpose: int = 0) -> Floats:
    """(B, size). Member b has its own stretch of the stream, so chunking cannot change it."""
    stream = np.random.PCG64(seed)
    stream = stream.jumped(purpose) if purpose else stream
    stream.advance(members.start * size)
    return np.random.Generator(stream).random((len(members), size))


class Wide(NamedTuple):
    """Integers modulo 2**128, as two arrays of uint64. The arithmetic is portable."""

    high: Tensor
    low: Tensor

    @classmethod
    def of(cls, number: int) -> Wide:
        return cls(*(np.array([word], np.uint64) for word in divmod(number, 2**64)))

    def plus(self, other: Wide) -> Wide:
        low = self.low + other.low
        return Wide(self.high + other.high + (low < other.low), low)

    def times(self, other: Wide) -> Wide:
        high = self.high * other.low + self.low * other.high + overflow(self.low, other.low)
        return Wide(high, self.low * other.low)

    def take(self, index: Any) -> Wide:
        return Wide(self.high[index], self.low[index])

    def followed_by(self, other: Wide) -> Wide:
        return Wide(np.append(self.high, other.high), np.append(self.low, other.low))


def overflow(a: Tensor, b: Tensor) -> Tensor:
    """The upper word of the product of two words, by long multiplication of their halves."""
    first = (a >> 32) * (b & HALF) + ((a & HALF) * (b & HALF) >> 32)
    second = (a & HALF) * (b >> 32) + (first & HALF)
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)


class Jumps(NamedTuple):
    """Maps from a state to a later one."""

    factor: Wide
    term: Wide

    def apply(self, state: Wide) -> Wide:
        return self.factor.times(state).plus(self.term)

    def take(self, index: Any) -> Jumps:
        return Jumps(self.factor.take(index), self.term.take(index))

    def multiples(self, count: int) -> Jumps:
        """This one jump taken once, twice, and so on to `count` times."""
        jumps = self
        while len(jumps.factor.low) < count:
            longest = jumps.take([-1])
            factor, term = longest.factor.times(jumps.factor), longest.apply(jumps.term)
            jumps = Jumps(jumps.factor.followed_by(factor), jumps.term.followed_by(term))
        return jumps.take(slice(count))


class Stretches(NamedTuple):
    """All that a device needs to make `uniforms`."""

    starts: Wide  # (B, 1): the state before each member's first number
    places: Jumps  # (size,): from there to each of its numbers

    @staticmethod
    def places_of(seed: int, size: int) -> Jumps:
        """All members of a study share them."""
        increment = np.random.PCG64(seed).state["state"]["inc"]
        return Jumps(Wide.of(MULTIPLIER), Wide.of(increment)).multiples(size)

    @classmethod
    def of(cls, seed: int, members: range, places: Jumps) -> Stretches:
        stream = np.random.PCG64(seed).advance(members.start * len(places.factor.low))
        first = Wide.of(stream.state["state"]["state"])
        later = places.take([-1]).multiples(len(members) - 1).apply(first)
        return cls(first.followed_by(later).take(np.s_[:, None]), places)

    def uniforms(self) -> Tensor:
        """(B, size). PCG64 rotates the two words' exclusive or, and NumPy keeps 53 bits of that."""
        high, low = self.places.apply(self.starts)
        word, turn = high ^ low, high >> 58
        rotated = (word >> turn) | (word << ((64 - turn) & 63))
        return (rotated >> 11).astype(float) / 2**53
