"""Seeded choices, and the units that a lab file writes them in."""

import math
import random
from collections.abc import Sequence
from typing import Any, TypeVar

Map = dict[str, Any]
T = TypeVar("T")


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def one_of(self, *choices: T) -> T:
        return self.choice(choices)

    def several(self, items: Sequence[T], least: int, most: int) -> list[T]:
        return self.sample(items, self.randint(least, min(most, len(items))))

    def scale(self, least: int, most: int) -> int:
        """Each power of ten between the two is as likely as any other."""
        return round(math.exp(self.uniform(math.log(least), math.log(max(least, most)))))

    def some(self, probability: float, **keys: Any) -> Map:
        """Each key has that chance of being kept."""
        return {key: value for key, value in keys.items() if self.chance(probability)}


def gbps(speed: float) -> str:
    return f"{speed:g}G"


def us(time: int) -> str:
    return f"{time}us"
