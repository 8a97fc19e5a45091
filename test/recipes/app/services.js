// What the recipes leave to the reader: their clients, and the slow work that they protect.
import { PrismaPg } from '@prisma/adapter-pg';
import prisma from '../dist/prisma/index.js';

export { Redis } from 'ioredis';

export class PrismaService extends prisma.PrismaClient {
  constructor() {
    super({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL, max: 2 }) });
  }
}

/** Work that stays running until the test ends it. `started` has the id of each run. */
export const slowWork = {
  started: [],
  gate: Promise.resolve(),
  hold() {
    this.started = [];
    this.gate = new Promise((resolve) => (this.finish = resolve));
  },
  async run(id) {
    this.started.push(id);
    await this.gate;
  },
};

export async function fetchPrice(sku) {
  await slowWork.run(sku);
  if (sku === 'broken') throw new Error('The source is down');
  return '9.99';
}

export const renderPdf = (tenantId) => slowWork.run(tenantId);
