import { connect } from '../contenders/common.js';
import { contended } from './contended.js';

const hotKey = contended({
  name: 'onlooker',
  title: 'One hot key, 4 processes x 16 callers, under PSUBSCRIBE *',
  contenders: [],
  baseline: 'unwatched',
  processes: 4,
});

// Only there does a process leave a lock free for a listener, which may be Redisson.
const SHARED = { keyPrefix: '' };

export const onlooker = {
  ...hotKey,
  entrants: [
    { name: 'unwatched', contender: 'ours', moduleOptions: SHARED },
    { name: 'watched', contender: 'ours', moduleOptions: SHARED, watched: true },
  ],
  figures: { ...hotKey.figures, longestWaitMs: { ...hotKey.figures.longestWaitMs, chart: undefined } },

  async turn(team, stage) {
    if (!team.entrant.watched) return hotKey.turn(team, stage);
    const listener = connect(stage.target);
    try {
      await listener.psubscribe('*');
      return await hotKey.turn(team, stage);
    } finally {
      // Waited for, so that the next turn is not watched.
      await listener.quit();
    }
  },
};
