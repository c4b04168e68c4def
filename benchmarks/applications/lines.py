"""Lines whose FLOPs, in their comments, follow from the sizes."""

import importlib

numpy, sparse = map(importlib.import_module, ["numpy", "scipy.sparse"])

large, small = numpy.ones((1500, 1500)), numpy.ones((300, 300))
x, y = numpy.ones(2_000_000), numpy.ones(2_000_000)
band = sparse.diags([1.0] * 5, [-2, -1, 0, 1, 2], shape=(len(x), len(x)), format="csr")
for _ in range(12):
    large @ large  # 81e9
    [(small @ small).size for _ in range(100)]  # 64.8e9
    [(2 * x + y * y).size for _ in range(20)]  # 1.44e9
    [(band @ x).size for _ in range(10)]  # 2.4e9
    sum(index * index for index in range(1_500_000))
