// A matrix is { rows, columns, data }, with its numbers row after row.

export function matrixOf(rows, columns, entry) {
  const data = new Float32Array(rows * columns);
  if (entry) {
    for (let i = 0; i < rows; i++) {
      for (let j = 0; j < columns; j++) data[i * columns + j] = entry(i, j);
    }
  }
  return { rows, columns, data };
}

export function at(matrix, row, column) {
  return matrix.data[row * matrix.columns + column];
}

export function rowOf(matrix, row) {
  return matrix.data.subarray(row * matrix.columns, (row + 1) * matrix.columns);
}

export function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

export function dot(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

/** The largest finite magnitude, or 1 if that is 0, so that it can be divided by. */
export function peak(numbers) {
  let most = 0;
  for (let i = 0; i < numbers.length; i++) {
    const size = Math.abs(numbers[i]);
    if (size > most && size < Infinity) most = size;
  }
  return most || 1;
}

export function meanOf(vectors) {
  const mean = new Float32Array(vectors[0].length);
  for (const vector of vectors) {
    for (let i = 0; i < mean.length; i++) mean[i] += vector[i] / vectors.length;
  }
  return mean;
}

export function range(length) {
  return Array.from({ length }, (_, i) => i);
}

/** The places of the `count` numbers of largest magnitude, in their own order. */
export function strongest(numbers, count) {
  const places = range(numbers.length);
  if (numbers.length <= count) return places;
  const sizes = Float32Array.from(numbers, (value) => Math.abs(value) || 0);
  const least = sizes.slice().sort()[sizes.length - count];
  const above = places.filter((i) => sizes[i] > least);
  const level = places.filter((i) => sizes[i] === least).slice(0, count - above.length);
  return [...above, ...level].sort((a, b) => a - b);
}
