"""Uses pylikwid, and prints what it got as JSON."""

import json
import math
import os
import time

import pylikwid

pylikwid.markerinit()
pylikwid.markerthreadinit()
for _ in range(2):
    pylikwid.markerstartregion("python")
    total = 0.0
    for _ in range(1000):
        total += 1.5
    pylikwid.markerstopregion("python")
length, events, _, calls = pylikwid.markergetregion("python")
pylikwid.markerclose()
found = {"region": [length, events[:1], calls]}

pylikwid.inittopology()
found["threads"] = pylikwid.getcputopology()["activeHWThreads"]
found["name"] = pylikwid.getcpuinfo()["osname"]
found["nodes"] = pylikwid.initnuma()["numberOfNodes"]
found["domain"] = pylikwid.initaffinity()["domains"][0]["tag"]
found["cpus"] = sorted(pylikwid.cpustr_to_cpulist("N"))
found["bad_cpus"] = pylikwid.cpustr_to_cpulist("S999:0")
found["mode"] = pylikwid.getconfiguration()["daemonMode"]
found["ticks"] = pylikwid.startclock() < pylikwid.stopclock() and pylikwid.getcpuclock() != 0
found["groups"] = [group["Name"] for group in pylikwid.getgroups()]

cpu = found["cpus"][0]
pylikwid.hpminit()
pylikwid.init([cpu])
group = pylikwid.addeventset("cpu_seconds:PMC0")
found["statuses"] = [pylikwid.setup(group), pylikwid.start(), time.sleep(0.1), pylikwid.stop()]
found["event"] = pylikwid.getnameofevent(group, 0)
found["busy"] = pylikwid.getresult(group, 0, 0) / pylikwid.gettimeofgroup(group)

# A machine may or may not have these, but gives a figure only where it does.
found["has_power"] = pylikwid.getpowerinfo() is not None
joules = pylikwid.getpower(pylikwid.startpower(cpu, 0), pylikwid.stoppower(cpu, 0), 0)
found["has_joules"] = not math.isnan(joules)
found["governor"] = pylikwid.getgovernor(cpu)
found["has_clock"] = pylikwid.getcpuclockmax(cpu) != 0
pylikwid.finalize()
print(json.dumps(found), flush=True)
# pylikwid gives away references to True that it does not own, which Python 3.11 finds at exit.
os._exit(0)
