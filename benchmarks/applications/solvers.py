"""Solves a Poisson problem with sparse conjugate gradients and with FFTs, and then factorises a dense matrix."""

import importlib

np, fft, linalg, sparse = map(importlib.import_module, ["numpy", "scipy.fft", "scipy.linalg", "scipy.sparse"])

SIDE = 700
line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (SIDE, SIDE))
laplacian = sparse.kronsum(line, line, format="csr")
source = np.random.default_rng(1).random((SIDE, SIDE))
solution, _ = importlib.import_module("scipy.sparse.linalg").cg(laplacian, source.ravel(), maxiter=300)
for _ in range(40):
    spectrum = fft.dstn(source, type=1)
factors, _ = linalg.lu_factor(np.random.default_rng(2).random((3500, 3500)))
print(solution.sum(), spectrum.sum(), factors.trace())
