/** Makes clients that stay quiet through outages, and closes them together. */
export function trackClients(create) {
  const clients = new Set();
  return {
    open(options) {
      const client = create(options);
      client.on('error', () => {});
      clients.add(client);
      return client;
    },
    closeAll() {
      for (const client of clients) close(client);
      clients.clear();
    },
  };
}

function close(client) {
  // Otherwise ioredis keeps the process alive for 2 s, waiting on a socket that has closed already.
  for (const { connector } of client.isCluster ? client.nodes() : [client]) connector.disconnectTimeout = 0;
  client.disconnect();
}
