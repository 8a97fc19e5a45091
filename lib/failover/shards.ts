import type { RosterLocation } from './roster.js';

type Owners = readonly (string | undefined)[];

/** The location of each master's roster. `owners` has the master of every slot. */
export function rosterLocations(owners: Owners): RosterLocation[] {
  const locations = new Map<string, { address: string; slot: number; spare?: number }>();
  owners.forEach((address, slot) => {
    if (address !== undefined) locations.set(address, { address, slot, spare: locations.get(address)?.slot });
  });
  return [...locations.values()];
}

/** Gives each master the session that it had `before`, or else the session of a deposed master whose slots it has now. */
export function matchSuccessors<T extends { readonly location: RosterLocation }>(
  owners: Owners,
  before: readonly (T | undefined)[],
): Map<string | undefined, T> {
  const masters = new Set(owners);
  const formers = new Map<string | undefined, T>();
  const deposed = new Set<T | undefined>();
  for (const former of new Set(before)) {
    if (former && masters.has(former.location.address)) formers.set(former.location.address, former);
    else if (former) deposed.add(former);
  }
  owners.forEach((address, slot) => {
    if (address !== undefined && !formers.has(address) && deposed.delete(before[slot]))
      formers.set(address, before[slot]!);
  });
  return formers;
}
