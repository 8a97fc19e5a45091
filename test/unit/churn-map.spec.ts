import { ChurnMap } from '../../lib/common/churn-map.js';

it('keeps its entries, in order, while many others come and go', () => {
  const map = new ChurnMap<number, string>();
  for (let key = 0; key < 10_000; key++) {
    map.set(key, `value ${key}`);
    if (key % 2500 !== 0) map.delete(key);
  }
  expect([...map.values()]).toEqual(['value 0', 'value 2500', 'value 5000', 'value 7500']);
  expect([map.size, map.get(2500), map.get(2501)]).toEqual([4, 'value 2500', undefined]);
});
