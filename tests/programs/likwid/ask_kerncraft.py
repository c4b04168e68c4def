"""Prints what Kerncraft's parsers make of the likwid-* in PATH. The arguments are a marked program."""

import json
import os
import sys

from kerncraft import machinemodel
from kerncraft.models import benchmark

os.environ["EAVES_LIKWID_STAT"] = "--source exact --replay"
machine = machinemodel.get_machine_readouts()
caches = machinemodel.get_memory_hierarchy()["memory hierarchy"][:-1]
events = "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE:PMC0,L2_RQSTS_MISS:PMC1"
read = {
    "machine": machine,
    "caches": [{"groups": it["groups"], "bytes": float(it["size per group"])} for it in caches],
    "groups": list(benchmark.get_supported_likwid_groups()),
    "memory": benchmark.perfctr(sys.argv[1:], 1, "MEM"),
    "events": benchmark.perfctr(sys.argv[1:], 1, events),
}
print(json.dumps(read, default=str).replace(": NaN", ": null"))
