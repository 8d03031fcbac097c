"""What a parameter of a model or a kernel is. Flags, stored files and searches are made from these."""

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any

from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Number, parameter


@dataclass(frozen=True)
class Parameter:
    name: str  # the keyword, the flag and the JSON key
    symbol: str
    help: str
    default: Number | None  # None where it depends on the data
    examples: tuple[Number, ...]  # typical values, for whatever tries a model on data of its own
    sign: str = "positive"  # or "non-negative", or "any"
    below: Number = math.inf  # larger values have no meaning
    limit: Number = math.inf  # larger values have one, but are not supported
    whole: bool = False
    most: Number = math.inf  # like `below`, where this value itself has a meaning

    def exact(self, value: Any) -> Fraction:
        """The value, exactly, if it is in this parameter's range."""
        if self.whole and not (isinstance(value, Integral) and int(value) >= 1):
            raise InputError(f"{self.name} must be a whole number of at least 1, not {value!r}")
        exact = parameter(self.name, int(value) if self.whole else value, sign=self.sign)
        if exact >= self.below:
            raise InputError(f"{self.name} must be below {self.below}, not {value}")
        if exact > self.most:
            raise InputError(f"{self.name} must be at most {self.most}, not {value}")
        if exact > self.limit:
            raise LimitError(f"{self.name} {value} is past the limit of {self.limit}")
        return exact


def by_name(*parameters: Parameter) -> dict[str, Parameter]:
    return {each.name: each for each in parameters}
