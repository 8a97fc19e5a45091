import { startTwemproxy } from '../../tooling/redis/index.js';
import { useReports } from '../reports/scenarios.js';
import { startConnected, stopAfterTest } from '../support/faults.js';

it('reports work behind twemproxy', async () => {
  const { url: redis } = await stopAfterTest(startTwemproxy());
  const start = async (instanceName: string) => (await startConnected({ redis, instanceName })).locks;
  await useReports(await start('a'), await start('b'));
});
