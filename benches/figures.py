"""A row of the comparison, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Row:
    """One figure of isowatch beside a peer's, in the same unit. Lower is better."""

    path: str
    unit: str
    ours: float
    peer: str
    theirs: float

    def markdown(self) -> str:
        ours, theirs = (f"{digits(figure)} {self.unit}" for figure in (self.ours, self.theirs))
        ratio = digits(self.theirs / self.ours)
        return f"| {self.path} | {ours} | {self.peer} | {theirs} | {ratio} |"


def digits(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def best_seconds(work: Callable[[], object], rounds: int = 3, seconds: float = 0.5) -> float:
    """The quickest of at least `rounds` rounds, which go on for at least `seconds`."""
    times: list[float] = []
    while len(times) < rounds or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
