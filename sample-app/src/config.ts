export const config = {
  port: Number(process.env.PORT ?? 3000),
  replica: process.env.REPLICA ?? `pid-${process.pid}`,
  redisUrl: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379',
  operatorPassword: process.env.OPERATOR_PASSWORD,
  watchdogTimeout: process.env.WATCHDOG_TIMEOUT ?? '30s',
};
