"""Work of four kinds in NumPy: a matrix product, a sum in memory, square roots, and random access."""

import numpy as np

chance = np.random.default_rng(1)
matrix = chance.random((1200, 1200))
x, y, z = np.ones(20_000_000), np.ones(20_000_000), np.ones(20_000_000)
for _ in range(4):
    matrix @ matrix
for _ in range(10):
    np.add(x, y, out=z)
for _ in range(50_000):
    np.sqrt(x[:2000], out=z[:2000])
x.take(chance.integers(0, x.size, 8_000_000))
