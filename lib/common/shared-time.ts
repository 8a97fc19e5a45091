// Atomics know only integers, so a time travels as its bits.
const number = new Float64Array(1);
const bits = new BigInt64Array(number.buffer);

export function storeTime(times: BigInt64Array, at: number, time: number): void {
  number[0] = time;
  Atomics.store(times, at, bits[0]!);
}

export function loadTime(times: BigInt64Array, at: number): number {
  bits[0] = Atomics.load(times, at);
  return number[0]!;
}
