import { fileURLToPath } from 'node:url';

export const folder = () => fileURLToPath(new URL('../../dist/esm/thread', import.meta.url));
