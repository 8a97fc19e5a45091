import librarySlotOf from 'cluster-key-slot';

/** The Cluster slot of a key. */
export function slotOf(key: string): number {
  const open = key.indexOf('{');
  // Redis hashes all of a key whose first tag is empty. The library goes on to look for another.
  return open >= 0 && key[open + 1] === '}' ? crc16(key) % 16_384 : librarySlotOf(key);
}

function crc16(text: string): number {
  let crc = 0;
  for (const byte of Buffer.from(text)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc;
}
