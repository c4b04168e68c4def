"""Spends known shares of its CPU time on three lines, one of them in a library."""

import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))


def größe(data, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(data)  # @library


spin(0.9)  # @three
list(map(spin, [0.3]))  # @one
größe(bytes(range(256)) * 4000, 0.4)
time.sleep(0.3)  # @sleep
