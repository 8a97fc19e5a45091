// A locked `debit` announces itself, and a listener adds a cashback under the same key.
import { Inject } from '@nestjs/common';
import { CqrsModule, EventBus, EventsHandler } from '@nestjs/cqrs';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { DistributedLock } from '../../../dist/esm/index.js';
import { decorate } from './decorate.js';
import { pool } from './sync-account.js';

class Debited {
  constructor(id) {
    this.id = id;
  }
}

async function add(id, cents, meanwhile) {
  const { rows } = await pool.query('SELECT cents FROM wallet WHERE id = $1', [id]);
  meanwhile?.();
  await pool.query('UPDATE wallet SET cents = $2 WHERE id = $1', [id, Number(rows[0].cents) + cents]);
}

export class Billing {
  cashbacks = 0;

  async debit(id, way) {
    const event = new Debited(id);
    const announce = {
      emit: () => this.emitter.emit('debited', event),
      publish: () => this.bus.publish(event),
      publishAll: () => this.bus.publishAll([event]),
    };
    await add(id, -10, announce[way]);
    if (way === 'emitAsync') await this.emitter.emitAsync('debited', event);
  }

  async cashback({ id }) {
    await add(id, 1);
    this.cashbacks++;
  }
}
decorate(Billing, 'debit', DistributedLock('wallet:#{0}'));
decorate(Billing, 'cashback', OnEvent('debited'), DistributedLock('wallet:#{0.id}'));
Inject(EventEmitter2)(Billing.prototype, 'emitter');
Inject(EventBus)(Billing.prototype, 'bus');

class CashbackHandler {
  async handle(event) {
    await this.billing.cashback(event);
  }
}
Inject(Billing)(CashbackHandler.prototype, 'billing');
EventsHandler(Debited)(CashbackHandler);

export const events = {
  imports: [EventEmitterModule.forRoot(), CqrsModule.forRoot()],
  providers: [Billing, CashbackHandler],
};
