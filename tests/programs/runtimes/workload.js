// See workload.c.
const { Worker, isMainThread, parentPort } = require("worker_threads");

function sum() {
  let result = 0;
  for (let i = 1; i <= 1000000; i++) result += 1 / i;
  return result;
}

if (isMainThread) {
  new Worker(__filename).on("message", (other) => {
    console.log("sum", sum() + other);
    try {
      null.field;
    } catch (error) {
      console.log(error.name);
    }
    console.log("child", require("child_process").spawnSync("sh", ["-c", "exit 7"]).status);
    console.log("size", require("fs").statSync("/proc/self/exe").size);
    process.exitCode = 3;
  });
} else {
  parentPort.postMessage(sum());
}
