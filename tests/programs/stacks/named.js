function chain(value) {
  for (let i = 0; i < 20000000; i++) value = value * 0.5 + 1;
  return value;
}
let sum = 0;
for (let round = 0; round < 20; round++) sum += chain(round);
console.log(process.pid, sum);
