import type { IncomingHttpHeaders } from 'node:http';
import { PROOF } from './protocol.js';

/**
 * Whether the page itself sent this, and not another site through the operator's browser. A header of our own stops
 * forms, but not a script that the application's CORS lets in. Browsers name the sender over HTTPS and on localhost.
 * Elsewhere the header must match a cookie, which another site cannot set; `Host` would not survive a proxy.
 */
export function isFromOwnPage(headers: IncomingHttpHeaders): boolean {
  const proof = headers[PROOF];
  if (!proof) return false;
  const sender = headers['sec-fetch-site'];
  if (sender) return sender === 'same-origin';
  return (headers.cookie ?? '').split(/; */).includes(`${PROOF}=${proof}`);
}
