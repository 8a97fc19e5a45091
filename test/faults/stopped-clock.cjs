// A preload. As in a suspended machine, the monotonic clock does not count the time in which the process stood still.
const STANDSTILL = 1000;
const read = performance.now.bind(performance);
let last = read();
let missed = 0;

performance.now = () => {
  const time = read();
  if (time - last > STANDSTILL) missed += time - last;
  last = time;
  return time - missed;
};
setInterval(() => performance.now(), 20).unref();
