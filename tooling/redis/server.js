import { Redis } from 'ioredis';
import { loopbackCertificate } from './certificate.js';
import { trackClients } from './clients.js';
import { startContainer } from './docker.js';
import { findRedis, needsBinary } from './find.js';
import { freePort, HOST } from './ports.js';
import { ServerProcess } from './server-process.js';
import { until } from './until.js';

const PORT_CLASH = /Address (already )?in use|port is already allocated/i;
const PORT_ATTEMPTS = 5;
const NO_PERSISTENCE = ['--save', '', '--appendonly', 'no'];
const PROMPT_REPLICATION = ['--repl-diskless-sync', 'yes', '--repl-diskless-sync-delay', '0'];

/** @param {{ args?: string[], password?: string, tls?: boolean, port?: number }} [options] */
export function startRedis({ args = [], password, tls, port } = {}) {
  const auth = password ? ['--requirepass', password, '--masterauth', password] : [];
  return startServer({
    args: [...NO_PERSISTENCE, ...PROMPT_REPLICATION, ...auth, ...args],
    password,
    tls,
    port,
  });
}

/** Starts a server in any role, with no settings but its address. */
export async function startServer({ args, config = '', password, tls, port }) {
  const certificate = tls ? await loopbackCertificate() : undefined;
  for (let attempt = 1; ; attempt++) {
    const settings = { args, config, password, certificate, port: port ?? (await freePort()) };
    try {
      return await connectTo(await launch(settings), settings);
    } catch (error) {
      if (port || attempt === PORT_ATTEMPTS || !PORT_CLASH.test(error.message)) throw error;
    }
  }
}

async function launch(settings) {
  const { binary } = await findRedis();
  return binary ? launchProcess(binary, settings) : launchContainer(settings);
}

async function launchProcess(binary, { args, config, certificate, port }) {
  const listen = certificate ? tlsArgs(port) : ['--port', `${port}`];
  const runner = new ServerProcess({
    binary,
    args: ['redis.conf', '--bind', HOST, ...listen, ...args.map(String)],
    files: {
      'redis.conf': config,
      ...(certificate && { 'cert.pem': certificate.cert, 'key.pem': certificate.key }),
    },
  });
  try {
    await runner.start();
    return runner;
  } catch (error) {
    await runner.stop();
    throw error;
  }
}

function tlsArgs(port) {
  return [
    ['--port', '0', '--tls-port', `${port}`],
    ['--tls-cert-file', 'cert.pem', '--tls-key-file', 'key.pem', '--tls-ca-cert-file', 'cert.pem'],
    ['--tls-auth-clients', 'no', '--tls-replication', 'yes', '--tls-cluster', 'yes'],
  ].flat();
}

async function launchContainer({ args, certificate, port }) {
  if (certificate) throw needsBinary('TLS');
  const container = await startContainer({ port, args: args.map(String) });
  const refuse = () => {
    throw needsBinary('Killing, pausing or restarting a server');
  };
  return {
    responsive: true,
    start: refuse,
    kill: refuse,
    pause: refuse,
    resume: refuse,
    stop: () => container.stop(),
  };
}

async function connectTo(runner, { password, certificate, port }) {
  const ca = certificate?.cert;
  const clients = trackClients(
    (options) => new Redis({ host: HOST, port, password, ...(ca && { tls: { ca } }), ...options }),
  );
  const admin = clients.open({ retryStrategy: () => 50 });
  const adminIsReady = () => until(() => admin.ping(), { what: `Redis on port ${port} to answer` });
  const credentials = password ? `:${encodeURIComponent(password)}@` : '';

  const server = {
    host: HOST,
    port,
    url: `${ca ? 'rediss' : 'redis'}://${credentials}${HOST}:${port}`,
    password,
    ca,
    admin,
    get pid() {
      return runner.pid;
    },
    /** Neither dead nor paused. */
    get responsive() {
      return runner.responsive;
    },
    client: clients.open,
    pause: () => runner.pause(),
    resume: () => runner.resume(),
    kill: () => runner.kill(),
    /** Empty, or with `{ fromSnapshot: true }` as it was at its last SAVE. */
    async start(options) {
      await runner.start(options);
      await adminIsReady();
    },
    async restart() {
      await server.kill();
      await server.start();
    },
    async stop() {
      clients.closeAll();
      await runner.stop();
    },
  };

  try {
    await adminIsReady();
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}
