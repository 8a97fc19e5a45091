import { ElapsedTime } from '../../lib/common/elapsed-time.js';

function machine() {
  const clocks = { monotonic: 100, wall: 1_800_000_000_000 };
  const newTime = () =>
    new ElapsedTime(
      () => clocks.monotonic,
      () => Math.floor(clocks.wall),
    );
  const pass = (time: number) => ((clocks.monotonic += time), (clocks.wall += time));
  return { clocks, pass, newTime, time: newTime() };
}

it('is the monotonic clock while the two agree', () => {
  const { clocks, pass, time } = machine();
  for (let step = 0; step < 1000; step++) {
    pass(0.37);
    expect(time.now()).toBe(clocks.monotonic);
  }
});

it('counts a suspension, and goes on from there', () => {
  const { clocks, pass, time } = machine();
  clocks.wall += 60_000;
  expect(time.now()).toBe(60_100);
  pass(0.5);
  expect(time.now()).toBe(60_100.5);
});

it('counts suspensions that are each too short to notice', () => {
  const { clocks, time } = machine();
  for (let step = 0; step < 1000; step++) {
    clocks.wall += 5;
    time.now();
  }
  expect(time.now()).toBeGreaterThanOrEqual(5080);
});

it('does not follow the wall clock back, and still counts the next suspension in full', () => {
  const { clocks, pass, time } = machine();
  clocks.wall -= 3_600_000;
  pass(10);
  expect(time.now()).toBe(110);
  clocks.wall += 5000;
  expect(time.now()).toBe(5110);
});

it('gains nothing from being put aside between its readings', () => {
  let passed = 0;
  const read = (base: number) => () => base + (passed += 50);
  const time = new ElapsedTime(read(0), read(1e12));
  for (let step = 0; step < 100; step++) expect(time.now()).toBeLessThanOrEqual(passed);
});

it('is the same in a thread that follows it, whichever of the two sees a jump', () => {
  const { clocks, newTime, time } = machine();
  clocks.wall += 1000;
  time.now();
  const other = newTime();
  other.follow(time.share());
  // The origins are read from the real uptime, which moves on a little.
  const expectBoth = (expected: number) => {
    for (const each of [time, other]) expect(Math.abs(each.now() - expected)).toBeLessThan(500);
  };
  expectBoth(1100);
  clocks.wall += 60_000;
  other.now();
  clocks.wall -= 60_000;
  expectBoth(61_100);
});
