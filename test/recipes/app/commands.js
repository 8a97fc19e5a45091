/** Does what the test's messages ask, and ends the process when the test lets go of it. */
export function serveCommands(commands) {
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ id, command, args }) => {
    try {
      process.send({ id, value: await commands[command](...args) });
    } catch (error) {
      process.send({ id, error: error.message });
    }
  });
  process.send({ id: 0 });
}

export const atOnce = (length, work) => Promise.all(Array.from({ length }, work)).then(() => {});
