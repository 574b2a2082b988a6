// Reading what payload.py wrote.

async function unpack({ packed, length }) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  // Counts may pass 32 bits, which rules out the bit operators.
  const numbers = new Float64Array(length);
  for (let first = 0, weight = 1; first < planes.length; first += length, weight *= 256) {
    for (let i = 0; i < length; i++) numbers[i] += planes[first + i] * weight;
  }
  for (let i = 0, sum = 0; i < length; i++) {
    sum += planes[i] & 1 ? -(numbers[i] + 1) / 2 : numbers[i] / 2;
    numbers[i] = sum;
  }
  return numbers;
}

async function unpackAll(object) {
  for (const [key, value] of Object.entries(object)) {
    if (value === null || typeof value !== "object" || (Array.isArray(value) && key !== "views")) continue;
    object[key] = "packed" in value ? await unpack(value) : await unpackAll(value);
  }
  return object;
}

function runOf({ starts, values }, index) {
  return values.subarray(starts[index], starts[index + 1]);
}
