import type { Cluster, Redis } from 'ioredis';
import { real } from '../../common/clock.js';
import { addressOf } from './masters.js';

interface OwnerEvents {
  /** A master has been replaced, and what it acknowledged last may be lost. */
  onFailover(deposed: string[]): void;
  /** These slots went to another master while their old one stayed. */
  onMoved(slots: ReadonlySet<number>): void;
}

type Range = [first: number, last: number, master: [host: string, port: number]];

// At most one of two is the master that has been replaced, and does not know it or stands still.
const NODES_PER_LOOK = 2;

/** Notices that a slot has a new owner. ioredis learns that only from a redirection, which an idle holder never gets. */
export class SlotOwners {
  /** Replaced, never changed, when ioredis fetches a map that differs. */
  owners: readonly (string | undefined)[] = [];
  /** Those that ioredis has dropped from its pool too, for as long as they can deliver a reply. */
  private readonly nodes = new Set<Redis>();
  private readonly silent = new WeakSet<Redis>();
  private looks = Math.floor(Math.random() * 1000);

  constructor(
    private readonly cluster: Cluster,
    private readonly listener: OwnerEvents,
  ) {
    cluster.on('+node', (node: Redis) => this.nodes.add(node.once('end', () => this.nodes.delete(node))));
    cluster.on('refresh', () => this.compare());
  }

  /** Asks some nodes, in rotation, over the connections that are there. */
  look(): void {
    const masters = this.cluster.nodes('master');
    const nodes = (masters.length > NODES_PER_LOOK ? masters : this.cluster.nodes()).filter(
      (node) => !this.silent.has(node),
    );
    for (let asked = 0; asked < Math.min(NODES_PER_LOOK, nodes.length); asked++) {
      const node = nodes[this.looks++ % nodes.length]!;
      this.silent.add(node);
      (node.cluster('SLOTS') as Promise<unknown>)
        .then((ranges) => this.onAnswer(ranges as Range[]))
        .catch(() => {})
        .finally(() => this.silent.delete(node));
    }
  }

  private onAnswer(ranges: Range[]): void {
    const { cluster, owners } = this;
    const masters = new Set<string>();
    const outdated = new Set<string | undefined>();
    for (const [first, last, [host, port]] of ranges) {
      // A node that has met no other does not know its own address.
      if (!host) return;
      const master = this.mapped(`${host}:${port}`);
      masters.add(master);
      for (let slot = first; slot <= last; slot++) if (owners[slot] !== master) outdated.add(owners[slot]);
    }
    if (outdated.size === 0 || cluster.status !== 'ready') return;
    // Out of the pool first, or the refresh might ask the old master itself.
    const ended = [...outdated].filter((owner) => !masters.has(owner!)).map((owner) => this.cut(owner));
    void Promise.all(ended).then(() => cluster.status === 'ready' && cluster.refreshSlotsCache());
  }

  private compare(): void {
    const before = this.owners;
    const { slots } = this.cluster;
    // While a node is down, the map is fetched several times a second.
    if (slots.length === before.length && before.every((owner, slot) => owner === slots[slot]?.[0])) return;
    this.owners = Array.from(slots, (nodes) => nodes?.[0]);
    const moved = new Set<number>();
    const deposed = new Set<string>();
    before.forEach((owner, slot) => {
      if (!owner || owner === this.owners[slot]) return;
      moved.add(slot);
      deposed.add(owner);
    });
    if (moved.size === 0) return;
    for (const owner of this.owners) deposed.delete(owner!);
    for (const owner of deposed) void this.cut(owner);
    // By then every reply that was read from an old master has become a hold or a release.
    real.setImmediate(() =>
      deposed.size > 0 ? this.listener.onFailover([...deposed]) : this.listener.onMoved(moved),
    );
  }

  /** Nothing that this node answers from now on is heard. */
  private async cut(address: string | undefined): Promise<void> {
    const ended = [...this.nodes]
      .filter((node) => addressOf(node) === address && node.status !== 'end')
      .map((node) => {
        const end = new Promise((resolve) => node.once('end', resolve));
        node.disconnect();
        node.stream?.destroy();
        return end;
      });
    await Promise.all(ended);
  }

  private mapped(address: string): string {
    const { natMap } = this.cluster.options;
    const to = typeof natMap === 'function' ? natMap(address) : natMap?.[address];
    return to ? `${to.host}:${to.port}` : address;
  }
}
