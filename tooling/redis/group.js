/** Runs `build`, which starts servers through `startMany`. If anything fails, none of them is left running. */
export async function buildGroup(build) {
  const servers = [];
  const stopAll = async () => void (await Promise.all(servers.map((server) => server.stop())));

  async function startMany(count, start) {
    const results = await Promise.allSettled(Array.from({ length: count }, () => start()));
    const started = results.filter(({ status }) => status === 'fulfilled').map(({ value }) => value);
    servers.push(...started);
    const failure = results.find(({ status }) => status === 'rejected');
    if (failure) throw failure.reason;
    return started;
  }

  try {
    return await build({ startMany, stopAll });
  } catch (error) {
    await stopAll();
    throw error;
  }
}

/** Asks every server that can answer, and returns the answer only if all give the same. */
export async function agreedAnswer(servers, ask) {
  const answers = await Promise.all(responsive(servers).map(ask));
  return answers.every((answer) => answer === answers[0]) ? answers[0] : undefined;
}

export function responsive(servers) {
  return servers.filter((server) => server.responsive);
}
