import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { config } from './config.js';

const app = await NestFactory.create(AppModule);
// Without this, SIGTERM is a crash, and the other replicas wait for this one's leases to run out.
app.enableShutdownHooks();
await app.listen(config.port, '127.0.0.1');
