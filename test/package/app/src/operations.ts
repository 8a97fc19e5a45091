// Uses the entry points that need the optional peers, and prints what it saw.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TerminusModule } from '@nestjs/terminus';
import { trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { LockHealthIndicator } from 'nestjs-distributed-lock/health';
import { DistributedLockTelemetryModule } from 'nestjs-distributed-lock/telemetry';
import { AppModule, Wallets } from './app.module.js';

@Module({
  imports: [AppModule, TerminusModule, DistributedLockTelemetryModule],
  providers: [LockHealthIndicator],
})
class OperationsModule {}

async function main() {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  trace.setGlobalTracerProvider(provider);
  const app = await NestFactory.createApplicationContext(OperationsModule, { logger: ['error', 'warn'] });

  await app.get(Wallets).credit('a');
  await provider.forceFlush();
  const traced = exporter.getFinishedSpans().length > 0;
  const health = await app.get(LockHealthIndicator).isHealthy();

  await app.close();
  console.log(JSON.stringify({ health: health.locks.status, traced }));
}

void main();
