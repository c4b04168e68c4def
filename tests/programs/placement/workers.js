// Starts a worker for each CPU, after libuv's own pool. Each thread prints its real CPUs.
const fs = require("fs");
const os = require("os");
const { Worker, isMainThread, workerData } = require("worker_threads");

const cpus = fs.readFileSync("/proc/thread-self/status", "utf8").match(/Cpus_allowed_list:\s*(\S+)/)[1];
fs.writeSync(1, `${isMainThread ? "main0" : workerData}-of-${os.availableParallelism()} ${cpus}\n`);
if (isMainThread)
  fs.stat(".", () => {
    for (let i = 1; i <= os.availableParallelism(); i++) new Worker(__filename, { workerData: `worker${i}` });
  });
