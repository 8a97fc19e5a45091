import { agreedAnswer, responsive } from './group.js';
import { until } from './until.js';

const PATIENCE = 30_000;

/** What the nodes of a cluster say about each other. */
export class ClusterTopology {
  #ids;

  static async of(nodes) {
    const ids = await Promise.all(nodes.map(({ admin }) => admin.cluster('MYID')));
    return new ClusterTopology(nodes, ids);
  }

  constructor(nodes, ids) {
    this.nodes = nodes;
    this.#ids = ids;
  }

  idOf(node) {
    return this.#ids[this.nodes.indexOf(node)];
  }

  /** The members that one node knows: `{ node, master, ranges }`, where only a replica has a master. */
  async viewFrom({ admin }) {
    const byId = (id) => this.nodes[this.#ids.indexOf(id)];
    const lines = (await admin.cluster('NODES')).trim().split('\n');
    const members = lines.map((line) => {
      const [id, , , masterId, , , , , ...slots] = line.trim().split(' ');
      // Brackets mark a slot that is on the move.
      const ranges = slots
        .filter((range) => !range.startsWith('['))
        .map((range) => range.split('-').map(Number));
      return { node: byId(id), master: byId(masterId), ranges };
    });
    return members.filter(({ node }) => node).sort((a, b) => a.node.port - b.node.port);
  }

  /** Resolves to the members once all live nodes see the same ones, and `isExpected` accepts them. */
  agreedView(what, isExpected = () => true) {
    const check = async () => {
      let view;
      const summaryFrom = async (viewer) => {
        view = await this.viewFrom(viewer);
        return JSON.stringify(view.map(({ node, master, ranges }) => [node.port, master?.port, ranges]));
      };
      return (await agreedAnswer(this.nodes, summaryFrom)) && isExpected(view) && view;
    };
    return until(check, { timeout: PATIENCE, what: `all cluster nodes to agree on ${what}` });
  }

  async ownerOf(slot) {
    return ownerIn(await this.agreedView(`the owner of slot ${slot}`, (view) => ownerIn(view, slot)), slot);
  }

  untilOwner(slot, node) {
    return this.agreedView(`port ${node.port} owning slot ${slot}`, (view) => ownerIn(view, slot) === node);
  }

  untilServing() {
    const isServing = async ({ admin }) => (await admin.cluster('INFO')).includes('cluster_state:ok');
    return until(() => agreedAnswer(this.nodes, isServing), { timeout: PATIENCE, what: 'cluster_state:ok' });
  }

  async slotOf(key) {
    const [node] = responsive(this.nodes);
    if (!node) throw new Error('No cluster node is running.');
    return node.admin.cluster('KEYSLOT', key);
  }
}

export function ownerIn(view, slot) {
  return view.find(({ ranges }) => ranges.some(([first, last = first]) => first <= slot && slot <= last))
    ?.node;
}
