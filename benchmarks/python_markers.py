"""Prints the cost of one Python region in nanoseconds. Run it alone, and under `eaves stat -m`."""

import timeit

import eaves

CALLS = 20_000
kept = eaves.region("kept")


def kept_object() -> None:
    with kept:
        pass


def new_object() -> None:
    with eaves.region("new"):
        pass


@eaves.region
def decorator() -> None:
    pass


for case in kept_object, new_object, decorator:
    print(case.__name__, round(min(timeit.repeat(case, number=CALLS, repeat=9)) / CALLS * 1e9))
