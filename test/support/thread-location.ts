import { fileURLToPath } from 'node:url';

export const folder = () => fileURLToPath(new URL('../../dist/esm/watchdog/thread', import.meta.url));
