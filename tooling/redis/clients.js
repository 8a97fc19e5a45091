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
      for (const client of clients) client.disconnect();
      clients.clear();
    },
  };
}
