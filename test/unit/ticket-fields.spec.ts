import { randomUUID } from 'node:crypto';
import { isTicketField } from '../../lib/store/ticket-fields.js';
import { ownerOf } from '../../lib/lock/tickets/ticket.js';
import { times } from '../support/faults.js';

it("knows a ticket's field, also one whose number has fewer than 12 digits", () => {
  const owners = times(20_000, (at) => ownerOf(`ticket ${at}`));
  expect(owners.filter((owner) => /:\d{1,11}$/.test(owner)).length).toBeGreaterThan(2);
  expect(owners.filter((owner) => !isTicketField(owner) || !isTicketField(`${owner}:write`))).toEqual([]);
});

it("takes no client's field for a ticket's", () => {
  const fields = [1, 12_345_678, 99_999_999_999].map((count) => `${randomUUID()}:${count}`);
  expect([...fields, 'host:1234567890123', 'mode'].filter(isTicketField)).toEqual([]);
});
