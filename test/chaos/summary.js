const number = (value) => Math.round(value).toLocaleString('en-US');

export function summarize({ counts, timings, grants, checker }, options, seconds) {
  const { topology, replicas, fallback, safeFailover, seed, plant } = options;
  const { figures, violations } = checker;
  const group = (prefix, source = counts) => {
    const entries = Object.entries(source).filter(([name]) => name.startsWith(prefix));
    const parts = entries.sort().map(([name, count]) => `${name.slice(prefix.length)} ${number(count)}`);
    const total = entries.reduce((sum, [, count]) => sum + count, 0);
    return total ? `${number(total)}: ${parts.join(', ')}` : '0';
  };
  const rows = {
    run: `${topology}${replicas ? ' with replicas' : ''}, ${fallback ? 'fallback' : `safeFailover ${safeFailover}`}, seed ${seed}${plant ? `, planted ${plant}` : ''}, ${number(seconds)} s, ${number(grants / seconds)} grants/s, checker's peak memory ${number(process.resourceUsage().maxRSS / 1024)} MB`,
    grants: group('granted:'),
    'other calls': group('call:'),
    tickets: group('ticket:'),
    faults: group('fault:'),
    ...(!fallback && {
      failovers: group('failover:'),
      processes: group('process:'),
      evicted: `${number(counts.evictedKeys ?? 0)} keys`,
      ...Object.fromEntries(
        Object.entries(timings)
          .sort()
          .map(([name, times]) => [name, spread(times)]),
      ),
      kept: `${number(figures.kept)} holds outlived a failover or restart, which had lost a write of ${number(figures.keptThoughLost)}; the work of ${number(figures.keptWork)} more was told and ran on`,
      'passed on': `${number(figures.passedOn)} holds, of which ${number(figures.keptPassedOn)} outlived a failover or restart`,
    }),
    blocks: group('block:'),
    'told of loss': group('lost:'),
    checked: `${number(figures.spans)} spans, ${number(figures.tokens)} tokens, ${number(figures.releases)} releases of long leases against ${number(figures.sightings)} holds seen in Redis`,
    'fenced writes': `${number(figures.taken)} taken, ${number(figures.refused)} refused, ${number(figures.stale)} taken though stale`,
    'lost by Redis': `a grant or renewal of ${number(counts.lostWrites ?? 0)} holds, which excuses ${number(figures.excusedTickets)} resumes and ${number(figures.excusedTokens)} tokens out of order`,
    'excused overlaps': group('', checker.excused),
    violations: [...violations].map(([kind, { count }]) => `${kind} ${number(count)}`).join(', ') || 'none',
  };
  return [
    ...Object.entries(rows).map(([label, text]) => label.padEnd(22) + text),
    ...examplesOf(checker),
  ].join('\n');
}

export function examplesOf({ violations }) {
  return [...violations].flatMap(([kind, found]) =>
    found.examples.map((detail) => `\n${kind}: ${describe(detail)}`),
  );
}

function spread(times) {
  const sorted = times.toSorted((a, b) => a - b);
  return `${times.length}: median ${number(sorted[times.length >> 1])} ms, longest ${number(sorted.at(-1))} ms`;
}

/** Times are in milliseconds from the first event. */
function describe(detail) {
  if (typeof detail === 'string') return detail;
  const time = (value) => (value - detail[0].from).toFixed(2);
  const lines = detail.map(
    ({
      source,
      owner,
      mode = 'wrote',
      turn,
      remainder,
      passedOn,
      token,
      askedAt,
      from,
      to,
      endedAt,
      reason,
      leaseTime,
      watchdogTimeout,
    }) =>
      [
        `\n  ${source} ${owner} ${mode}${turn ? ` (nested in call ${turn})` : ''}`,
        `asked at ${time(askedAt)}`,
        passedOn && 'passed on',
        to && `${remainder ? 'kept' : 'held'} from ${time(from)} to ${time(to)}`,
        leaseTime && `leaseTime ${leaseTime}`,
        watchdogTimeout && `watchdogTimeout ${watchdogTimeout}`,
        endedAt && `told "${reason}" and ran until ${time(endedAt)}`,
        token && `token ${token}`,
      ]
        .filter(Boolean)
        .join(', '),
  );
  for (const { name, from, servingAt, to } of detail.changes ?? [])
    lines.push(`\n  ${name} after ${time(from)}, serving at ${time(servingAt)}, first grant at ${time(to)}`);
  for (const at of detail.evictions ?? []) lines.push(`\n  eviction at ${time(at)}`);
  return `key ${detail[0].key}${lines.join('')}`;
}
