const ARRAY_MARK = '*'.charCodeAt(0);

/**
 * Returns a function that takes a client's bytes and gives back whole commands, keeping any unfinished one,
 * so that a fault never catches half a request. What is not RESP, such as TLS, passes as it comes.
 */
export function requestFramer() {
  let pending = Buffer.alloc(0);
  let isResp = true;
  return (chunk) => {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk;
    let end = 0;
    while (end < pending.length) {
      isResp &&= pending[end] === ARRAY_MARK;
      const next = isResp ? endOfCommand(pending, end) : pending.length;
      if (next === undefined) break;
      end = next;
    }
    const whole = pending.subarray(0, end);
    pending = pending.subarray(end);
    return whole;
  };
}

function endOfCommand(bytes, start) {
  const command = readHeader(bytes, start);
  if (!command) return undefined;
  let position = command.end;
  for (let index = 0; index < command.size; index++) {
    const argument = readHeader(bytes, position);
    if (!argument) return undefined;
    position = argument.end + argument.size + 2;
  }
  return position <= bytes.length ? position : undefined;
}

function readHeader(bytes, start) {
  const lineEnd = bytes.indexOf('\r\n', start);
  if (lineEnd === -1) return undefined;
  return { size: Math.max(0, Number(bytes.toString('latin1', start + 1, lineEnd)) || 0), end: lineEnd + 2 };
}
