import { Controller, Get, Header, HttpCode, Param, ParseIntPipe, UseGuards } from '@nestjs/common';
import { ApiOperation, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { DistributedLock } from '../../lib/index.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

const guard = { canActivate: (context) => 'token' in context.switchToHttp().getRequest().query };

/** Wraps the method, as transaction and tracing decorators do. */
const Wrapping = () => (_target, _property, descriptor) => {
  const original = descriptor.value;
  descriptor.value = function (...args) {
    return original.apply(this, args);
  };
  Object.defineProperty(descriptor.value, 'name', { value: original.name });
  for (const key of Reflect.getMetadataKeys(original)) {
    Reflect.defineMetadata(key, Reflect.getMetadata(key, original), descriptor.value);
  }
};

const others = () => [
  Get(':id'),
  UseGuards(guard),
  Wrapping(),
  HttpCode(202),
  Header('x-own', 'kept'),
  ApiOperation({ summary: 'Pays' }),
];

test.each([0, 1, 2, 3, 4, 5, 6])(
  'with the lock as decorator %i of 7, the route keeps all that it has',
  async (place) => {
    const decorators: any[] = others();
    decorators.splice(place, 0, DistributedLock('order:#{params.id}'));
    const All = (target, property, descriptor) => Reflect.decorate(decorators, target, property, descriptor);

    @Controller('orders')
    class Orders {
      @All
      async pay(@Param('id', ParseIntPipe) id: number) {
        return { id, held: await world.held() };
      }
    }
    const { app, get } = await world.serve('express', { controllers: [Orders] });

    expect((await get('/orders/7')).status).toBe(403);
    const { status, headers, body } = await get('/orders/7?token');
    expect([status, headers.get('x-own'), body]).toEqual([202, 'kept', { id: 7, held: ['order:7'] }]);
    expect(
      SwaggerModule.createDocument(app, new DocumentBuilder().build()).paths['/orders/{id}']!.get,
    ).toMatchObject({
      operationId: 'Orders_pay',
      summary: 'Pays',
      parameters: [{ name: 'id', in: 'path', schema: { type: 'number' } }],
    });
  },
);

test('the method keeps its name and length', () => {
  class Orders {
    @DistributedLock('a')
    async pay(_id: string, _cents: number) {}
  }
  expect([Orders.prototype.pay.name, Orders.prototype.pay.length]).toEqual(['pay', 2]);
});
