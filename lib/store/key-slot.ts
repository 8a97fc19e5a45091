import librarySlotOf from 'cluster-key-slot';

const SLOTS = 16_384;
const OPENING_BRACE = 0x7b;
const LAST_ASCII = 0x7f;

let tags: Int32Array | undefined;

/** The Cluster slot of a key. */
export function slotOf(key: string): number {
  let crc = 0;
  // The library makes an array of each key's bytes, which most keys do not need.
  for (let at = 0; at < key.length; at++) {
    const code = key.charCodeAt(at);
    if (code === OPENING_BRACE || code > LAST_ASCII) return slotOfAny(key);
    crc = crc16(crc, code);
  }
  return crc % SLOTS;
}

function slotOfAny(key: string): number {
  return isMisrouted(key) ? Buffer.from(key).reduce(crc16, 0) % SLOTS : librarySlotOf(key);
}

/** Redis hashes all of a key whose first tag is empty. The library goes on to look for another. */
function isMisrouted(key: string): boolean {
  const open = key.indexOf('{');
  return open >= 0 && key[open + 1] === '}';
}

/** The smallest whole number that hashes to the slot. */
export function tagFor(slot: number): number {
  return (tags ??= findTags())[slot]!;
}

// All in one pass, which takes a few milliseconds. Each number's checksum is one step from that of its first digits.
function findTags(): Int32Array {
  const found = new Int32Array(SLOTS).fill(-1);
  const checksums: number[] = [];
  for (let number = 0, missing = SLOTS; missing > 0; number++) {
    const crc = crc16(number < 10 ? 0 : checksums[Math.floor(number / 10)]!, 0x30 + (number % 10));
    checksums.push(crc);
    if (found[crc % SLOTS] !== -1) continue;
    found[crc % SLOTS] = number;
    missing--;
  }
  return found;
}

function crc16(before: number, byte: number): number {
  let mixed = (before >> 8) ^ byte;
  mixed ^= mixed >> 4;
  return ((before << 8) ^ (mixed << 12) ^ (mixed << 5) ^ mixed) & 0xffff;
}
