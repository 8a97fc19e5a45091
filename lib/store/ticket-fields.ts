// Clients of this library and of Redisson name themselves by a random UUID, of version 4.
const CLIENT = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab]/;
const OWNER = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}:(\d+)(?::write)?$/;

// No client counts its owners or threads to 12 digits, and one in 280,000,000 tickets has fewer than 7.
const [BEYOND_ANY_CLIENT, FEWEST_OF_A_TICKET] = [12, 7];

/** Whether a field of a lock is a ticket's, whose UUID and 48-bit number are cut from a hash. */
export function isTicketField(field: string): boolean {
  const digits = OWNER.exec(field)?.[1]?.length ?? 0;
  return digits >= (CLIENT.test(field) ? BEYOND_ANY_CLIENT : FEWEST_OF_A_TICKET);
}
