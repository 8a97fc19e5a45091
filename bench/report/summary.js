import { median } from '../harness/statistics.js';

const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export const formatNumber = (value) => threeDigits.format(value);

/** One row for each entrant that ran, with every figure's value, range and ratio to the baseline. */
export function summarize(workload, outcomes) {
  const valueOf = (name, figure) => {
    const samples = outcomes[name]?.samples?.[figure];
    return samples && (workload.figures[figure].worst ? Math.max(...samples) : median(samples));
  };

  return workload.entrants
    .filter(({ name }) => name in outcomes)
    .map(({ name, contender }) => {
      const { error, samples } = outcomes[name];
      const figures = {};
      for (const [figure, { ratio }] of Object.entries(workload.figures)) {
        if (!samples?.[figure]) continue;
        const value = valueOf(name, figure);
        const baseline = ratio && valueOf(workload.baseline, figure);
        figures[figure] = {
          value,
          min: Math.min(...samples[figure]),
          max: Math.max(...samples[figure]),
          ratio: baseline ? value / baseline : undefined,
        };
      }
      return { name, contender, error, figures };
    });
}
