import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ApolloDriver } from '@nestjs/apollo';
import { UseGuards, UseInterceptors } from '@nestjs/common';
import { Args, GqlExecutionContext, GraphQLModule, Query, ResolveField, Resolver } from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import {
  currentLock,
  DistributedLock,
  DistributedLockInterceptor,
  LockBusyError,
  LockDeadlockError,
} from 'nestjs-distributed-lock';
import { BUSY, NEST, Orders, serve } from './support.js';

const typeDefs = `
  type Cart { busy: String, mine: String, beneath: String, list: [String], thrown: String, plain: String }
  type Query { busy: String, beneath: String, deadlock: String, mine(id: ID): String, twice: String, cart: Cart }
`;

const signIn = {
  canActivate(context) {
    GqlExecutionContext.create(context).getContext().req.user = { id: 'ann' };
    return true;
  },
};

@Resolver('Cart')
@UseGuards(signIn)
class Shop {
  constructor(private readonly orders: Orders) {}

  @Query('busy')
  @DistributedLock('secret')
  async busy() {}

  @Query('beneath')
  beneath() {
    return this.orders.pay();
  }

  @Query('deadlock')
  deadlock() {
    throw new LockDeadlockError('in a circle', { key: 'secret' });
  }

  @Query('mine')
  @DistributedLock('#{user.id}:#{headers.X-Tenant}:#{params.id}')
  async mine(@Args('id') _id: string) {
    return currentLock().key;
  }

  @Query('twice')
  @UseInterceptors(DistributedLockInterceptor)
  @DistributedLock('#{user.id}', { reentrant: false })
  async twice() {
    return currentLock().key;
  }

  @Query('cart')
  cart() {
    return {};
  }

  @ResolveField('busy')
  @DistributedLock('secret')
  async busyField() {}

  @ResolveField('beneath')
  beneathField() {
    return this.orders.pay();
  }

  @ResolveField('list')
  listField() {
    return [this.orders.pay()];
  }

  @ResolveField('thrown')
  thrownField() {
    return this.deadlock();
  }

  @ResolveField('plain')
  plainField() {
    return 'plain';
  }

  @ResolveField('mine')
  @DistributedLock('cart:#{user.id}')
  async myField() {
    return currentLock().key;
  }
}

for (const [platform, driver] of Object.entries({ express: ApolloDriver, fastify: MercuriusDriver })) {
  describe(`Nest ${NEST}: resolvers on ${driver.name}`, () => {
    const driverMethods = Object.getOwnPropertyDescriptors(driver.prototype);

    async function start(t, options = {}, prepare?) {
      const imports = [GraphQLModule.forRoot({ driver, typeDefs, ...options })];
      const served = await serve(t, platform, { imports, providers: [Shop] }, { prepare });
      const headers = { 'content-type': 'application/json', 'x-tenant': 'acme', connection: 'close' };
      const ask = async (query: string): Promise<any> => {
        const body = JSON.stringify({ query });
        return (await fetch(`${served.url}/graphql`, { method: 'POST', headers, body })).json();
      };
      return { ...served, ask };
    }

    it('gives the client the code and the status, and not the key', async (t) => {
      const { ask, errors } = await start(t);
      for (const field of ['busy', 'beneath', 'deadlock']) {
        const code = field === 'deadlock' ? 'LOCK_DEADLOCK' : 'LOCK_BUSY';
        const answer = await ask(`{ ${field} }`);
        const [{ message, path, extensions }] = answer.errors;
        assert.deepEqual([message, path, extensions.code, extensions.status], [BUSY, [field], code, 409]);
        assert.deepEqual(extensions.originalError, { statusCode: 409, message: BUSY, code });
        assert.doesNotMatch(JSON.stringify(answer), /secret/);
      }
      assert.deepEqual(errors, []);
    });

    it("gives the application's formatter an error with the extensions, and the lock error as its cause", async (t) => {
      let seen;
      const formatError = (formatted, error) => ((seen = error.originalError), formatted);
      const errorFormatter = (response) => (
        (seen = response.errors[0].originalError),
        { statusCode: 200, response }
      );
      const { ask } = await start(t, driver === ApolloDriver ? { formatError } : { errorFormatter });
      assert.equal((await ask('{ busy }')).errors[0].extensions.code, 'LOCK_BUSY');
      assert.ok(seen.cause instanceof LockBusyError);
      assert.deepEqual([seen.extensions.status, seen.extensions.code], [409, 'LOCK_BUSY']);
    });

    it("leaves the driver's class as it is", async (t) => {
      await start(t);
      assert.deepEqual(Object.getOwnPropertyDescriptors(driver.prototype), driverMethods);
    });

    it('fills request placeholders', async (t) => {
      const { ask } = await start(t);
      assert.deepEqual(await ask('{ mine(id: 7) }'), { data: { mine: 'ann:acme:7' } });
      assert.deepEqual(await ask('{ twice }'), { data: { twice: 'ann' } });
      const { code, status } = (await ask('{ mine }')).errors[0].extensions;
      assert.deepEqual([code, status], ['LOCK_KEY', 400]);
    });

    it('does the same on a field resolver, which has no enhancers by default', async (t) => {
      const { ask, errors } = await start(t);
      for (const field of ['busy', 'beneath', 'list', 'thrown']) {
        const answer = await ask(`{ cart { plain ${field} } }`);
        const [{ message, extensions }] = answer.errors;
        const code = field === 'thrown' ? 'LOCK_DEADLOCK' : 'LOCK_BUSY';
        assert.deepEqual(
          [answer.data.cart.plain, message, extensions.code, extensions.status],
          ['plain', BUSY, code, 409],
        );
        assert.doesNotMatch(JSON.stringify(answer), /secret/);
      }
      assert.deepEqual(errors, []);
      assert.equal((await ask('{ cart { mine } }')).errors[0].message, 'Internal server error');
      assert.match(errors.join(), /fieldResolverEnhancers/);
    });

    it("hides the key in an error that the application's catch-all filter passes on", async (t) => {
      const { ask } = await start(t, {}, (app) => app.useGlobalFilters({ catch: (error) => error }));
      const answer = await ask('{ beneath }');
      assert.equal(answer.errors[0].message, BUSY);
      assert.doesNotMatch(JSON.stringify(answer), /secret/);
    });

    it('treats a field resolver with enhancers like any other', async (t) => {
      const { ask } = await start(t, { fieldResolverEnhancers: ['filters', 'interceptors'] });
      const { data, errors } = await ask('{ cart { busy mine } }');
      assert.deepEqual([data.cart.mine, errors[0].message], ['cart:ann', BUSY]);
    });
  });
}
