import { meterRedis } from '../harness/redis-stats.js';

const CONNECTIONS = 32;
const WARM_UP_SECONDS = 3;

async function load({ workers: [server, client] }, route, seconds) {
  return client.call('load', { port: await server.call('port'), route, connections: CONNECTIONS, seconds });
}

export const route = {
  name: 'route',
  title: 'An Express route, 32 connections, distinct keys',
  entrants: [
    { name: 'no-module', contender: 'ours', route: 'plain', withModule: false },
    { name: 'unlocked-route', contender: 'ours', route: 'plain', withModule: true },
    { name: 'locked-route', contender: 'ours', route: 'locked', withModule: true },
  ],
  baseline: 'no-module',
  figures: {
    requestsPerSecond: { label: 'Requests/s', ratio: true },
    cpuPerRequest: { label: 'Server CPU per request, µs', ratio: true },
    callsPerRequest: { label: 'Lock calls per request' },
  },

  async prepare(team, { target }) {
    const { route, withModule } = team.entrant;
    team.startNode('worker/route-server.js', { target, withModule });
    team.startNode('worker/route-client.js', {}, { profiled: false });
    // A first lock can switch on costs that every route then pays, such as AsyncLocalStorage's promise hooks.
    if (withModule) await load(team, 'locked', 0.2);
    await load(team, route, WARM_UP_SECONDS);
  },

  async turn(team, { admin, seconds }) {
    const [server] = team.workers;
    const readRedis = await meterRedis(admin, team.entrant.contender);
    const cpuBefore = await server.call('cpuMs');
    const { requests, elapsedMs } = await load(team, team.entrant.route, seconds);
    const cpuMs = (await server.call('cpuMs')) - cpuBefore;
    const { lockCalls } = await readRedis();
    if (team.entrant.route === 'locked' && lockCalls === 0)
      throw new Error('the decorated route took no lock');
    return {
      requestsPerSecond: (requests * 1000) / elapsedMs,
      cpuPerRequest: (cpuMs * 1000) / requests,
      callsPerRequest: lockCalls / requests,
    };
  },
};
