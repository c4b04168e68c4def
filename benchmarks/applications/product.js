// Products of dense matrices.
const side = 400;
const matrix = () => Float64Array.from({ length: side * side }, (_, at) => at % 5);

function multiply(a, b, c) {
  for (let i = 0; i < side; i++)
    for (let k = 0; k < side; k++)
      for (let j = 0; j < side; j++) c[i * side + j] += a[i * side + k] * b[k * side + j];
}

const [a, b, c] = [matrix(), matrix(), matrix()];
for (let round = 0; round < 12; round++) multiply(a, b, c);
console.log(c[1234]);
