"""Integer expressions for positions in a tensor, simplified as they are built.

Simplifying shows when four neighbouring results read four neighbouring values, which is one load.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Shape = tuple[int, ...]


class Variable(NamedTuple):
    """WGSL for an integer from 0 to `most`."""

    text: str
    most: int


LANE = Variable("lane", 3)  # the position within a vector of four; it never reaches the WGSL


@dataclass(frozen=True)
class Index:
    """A constant plus multiples of variables."""

    constant: int = 0
    terms: tuple[tuple[Variable, int], ...] = ()

    @staticmethod
    def below(count: int, text: str) -> "Index":
        return Index(0, ((Variable(text, count - 1), 1),)) if count > 1 else Index()

    @staticmethod
    def _summed(constant: int, terms: Iterable[tuple[Variable, int]]) -> "Index":
        factors: dict[Variable, int] = {}
        for variable, factor in terms:
            factors[variable] = factors.get(variable, 0) + factor
        return Index(constant, tuple(sorted(term for term in factors.items() if term[1])))

    @property
    def least(self) -> int:
        return self.constant + sum(min(factor, 0) * each.most for each, factor in self.terms)

    @property
    def most(self) -> int:
        return self.constant + sum(max(factor, 0) * each.most for each, factor in self.terms)

    @property
    def varies_by_lane(self) -> bool:
        return any(LANE.text in variable.text for variable, _ in self.terms)

    def in_lane(self, lane: int) -> "Index":
        constant = self.constant + lane * dict(self.terms).get(LANE, 0)
        terms = (
            (Variable(each.text.replace(LANE.text, str(lane)), each.most), factor)
            for each, factor in self.terms
            if each != LANE
        )
        return Index._summed(constant, terms)

    def margins(self, size: int, lanes: int) -> tuple["Index", ...]:
        """Numbers of which one is negative wherever this is outside `range(size)`.

        They do not vary by lane if so many lanes are always inside or outside together.
        """
        margins = (each for each in (self, self * -1 + (size - 1)) if each.least < 0)
        return tuple(divmod(each, lanes)[0] if each.varies_by_lane else each for each in margins)

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.constant + other, self.terms)
        return Index._summed(self.constant + other.constant, self.terms + other.terms)

    def __mul__(self, scale: int) -> "Index":
        terms = ((variable, factor * scale) for variable, factor in self.terms)
        return Index._summed(self.constant * scale, terms)

    def __divmod__(self, divisor: int) -> tuple["Index", "Index"]:
        whole, rest = self._split(divisor)
        if rest.most < divisor:
            return whole, rest
        # Terms below a common factor pass through: (4 x + lane) % 48 is 4 (x % 12) + lane.
        factors = {math.gcd(divisor, factor) for _, factor in (*rest.terms, (LANE, 4))}
        for common in sorted(factors - {1, divisor}, reverse=True):
            high, low = rest._split(common)
            if low.most < common:
                quotient, remainder = divmod(high, divisor // common)
                return whole + quotient, remainder * common + low
        quotient = Index.below(rest.most // divisor + 1, f"i32(u32({rest}) / {divisor}u)")
        return whole + quotient, Index.below(divisor, f"i32(u32({rest}) % {divisor}u)")

    def _split(self, divisor: int) -> tuple["Index", "Index"]:
        """`whole` and `rest`, where this is `whole * divisor + rest` and `rest` is not negative."""
        whole = tuple((each, by // divisor) for each, by in self.terms if by % divisor == 0)
        rest = Index(self.constant, tuple(term for term in self.terms if term[1] % divisor))
        carry = rest.least // divisor
        return Index(carry, whole), rest + -carry * divisor

    def __str__(self) -> str:
        parts = [each.text if by == 1 else f"{each.text} * {by}" for each, by in self.terms]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts)


Coordinates = tuple[Index, ...]
EACH_LANE = Index(0, ((LANE, 1),))


@dataclass(frozen=True)
class Position:
    """One element of a tensor, or with `LANE` four. It holds for every reshaping of the tensor."""

    coordinates: Coordinates
    shape: Shape

    @property
    def flat(self) -> Index:
        flat = Index()
        for coordinate, size in zip(self.coordinates, self.shape, strict=True):
            flat = flat * size + coordinate
        return flat

    def in_lane(self, lane: int) -> "Position":
        return Position(tuple(each.in_lane(lane) for each in self.coordinates), self.shape)

    def within(self, shape: Shape) -> Coordinates:
        """Its coordinates in another shape. Axes that both shapes have need no division."""
        axes = list(zip(self.coordinates, self.shape, strict=True))
        found, rest, extent = list[Index](), Index(), 1
        for size in reversed(shape):
            while extent % size:
                coordinate, length = axes.pop()
                rest, extent = coordinate * extent + rest, extent * length
            rest, coordinate = (Index(), rest) if extent == size else divmod(rest, size)
            extent //= size
            found.append(coordinate)
        return tuple(reversed(found))
