"""A module a peer. Its `runners(job)` gives one runner for each way to run the job, and the fastest of them counts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Runner = Callable[[int], None]  # takes that many steps
RATE, MOMENTUM, CLASSES = 1e-4, 0.9, 10  # as in baton-bench


@dataclass
class Job:
    name: str
    model: Path | None  # None for an expression of primitives
    shape: list[int]  # of one input batch
    optimizer: str | None  # "sgd" or "adam"; None to evaluate
    threads: int
    programs: Path  # the folder of Baton's programs
