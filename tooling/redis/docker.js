import { HOST } from './ports.js';

export const DOCKER_IMAGE = 'redis:7-alpine';
const CONTAINER_PORT = 6379;

// testcontainers is slow to load, so it is imported only where there is no binary.
export async function hasDocker() {
  try {
    const { getContainerRuntimeClient } = await import('testcontainers');
    await getContainerRuntimeClient();
    return true;
  } catch {
    return false;
  }
}

/** Starts a container, which testcontainers removes if this process dies. */
export async function startContainer({ port, args }) {
  const { GenericContainer, Wait } = await import('testcontainers');

  class LoopbackContainer extends GenericContainer {
    // testcontainers has no option for the address, and would publish on every interface.
    async beforeContainerCreated() {
      this.hostConfig.PortBindings = { [`${CONTAINER_PORT}/tcp`]: [{ HostIp: HOST, HostPort: `${port}` }] };
    }
  }

  return new LoopbackContainer(DOCKER_IMAGE)
    .withCommand(['redis-server', ...args])
    .withExposedPorts({ container: CONTAINER_PORT, host: port })
    .withWaitStrategy(Wait.forLogMessage('Ready to accept connections'))
    .start();
}
