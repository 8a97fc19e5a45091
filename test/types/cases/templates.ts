import { applyDecorators, Injectable, SetMetadata } from '@nestjs/common';
import {
  DistributedLock,
  type DistributedLockOptions,
  type KeySource,
  type LockableMethod,
} from 'nestjs-distributed-lock';

interface Order {
  id: string;
  customer?: { id: number } | null;
  items: readonly { sku: string }[];
  pair: [string, { id: string }];
  parent?: Order;
}

declare class Entity {
  name: string;
  private id: string;
  protected tenant: { id: string };
  get code(): string;
}

declare const text: string;
declare const position: number;
declare const texts: string[];
declare const untyped: any;

export const ByOrder = DistributedLock('order:#{0.id}');
export const Plain = (key: string, options?: DistributedLockOptions) => DistributedLock(key, options);
export const Composed = () => applyDecorators(SetMetadata('a', 1), DistributedLock('order:#{0.id}'));
export const ComposedOf = <Key extends string>(key: Key) => applyDecorators(DistributedLock(key));
export const ByField = <Name extends string>(name: Name) => DistributedLock(`order:#{0.${name}}`);
export const Typed = <Method extends LockableMethod>(key: KeySource<Method>) => DistributedLock<Method>(key);
export const Inferred = <Method extends LockableMethod>(key: KeySource<Method>) => DistributedLock(key);

export function byHand(target: object, property: string, descriptor: PropertyDescriptor): void {
  return DistributedLock('order:#{3.id}')(target, property, descriptor);
}

export function onEachMethod(key: string): ClassDecorator {
  return ({ prototype }) => {
    for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(prototype)))
      DistributedLock(key)(prototype, name, descriptor);
  };
}

@Injectable()
@onEachMethod('all:#{0}')
export class Templates {
  @DistributedLock('{shop}:#{0.id}:#{ 0.customer.id }:#{0.parent.parent.id}:#{1}')
  async paths(_order: Order, _optional?: number) {}

  @DistributedLock('#{0.items.0.sku}:#{0.items.length}:#{0.pair.1.id}:#{0.id.length}:#{0.id.0}')
  async arrays(_order: Order) {}

  @DistributedLock('#{0.a.b}:#{1.a.b}:#{2.a.b}:#{3.a.b}:#{4.a.b}:#{5.data.a}')
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type, @typescript-eslint/no-wrapper-object-types
  async open(_a: any, _b: unknown, _c: object, _d: {}, _e: Object, _f: { data: any }) {}

  @DistributedLock('#{0.id}:#{0.sku}:#{0.of.b}')
  async unions(_value: Order | { sku: string; of: { a: 1 } } | { of: { b: 1 } } | string | undefined) {}

  @DistributedLock('#{0.any.id}:#{1.7.id}:#{2.x-id}:#{3.1}:#{4.7}')
  async indexed(
    _a: Record<string, Order>,
    _b: { [at: number]: Order },
    _c: Record<`x-${string}`, string>,
    _d: Record<1 | 2, string>,
    _e: Record<string, string>,
  ) {}

  @DistributedLock('#{0.id}:#{0.tenant.id}:#{0.code}:#{0.constructor.name}:#{1.name}:#{2.name}')
  async hidden(_entity: Entity, _type: typeof Entity, _work: () => void) {}

  @DistributedLock('#{0.id}:#{1.id}:#{2.id}')
  async generic<T extends Order, U, K extends keyof T>(_order: T, _other: U, _field: T[K] | Order) {}

  overloaded(shop: string, order: Order): Promise<void>;
  overloaded(id: number): Promise<void>;
  @DistributedLock('#{1.id}')
  async overloaded(_first: string | number, _order?: Order) {}

  @DistributedLock('#{0.length}:#{1.id}:#{9.id}')
  async rest(_shop: string, ..._orders: Order[]) {}

  @DistributedLock('#{0.id}:#{1}')
  async withThis(this: Templates, _order: Order, _cents = 1) {}

  @DistributedLock('#{params.id}:#{query.a.b}:#{body.email}:#{headers.X-Tenant}:#{user.id}')
  async route() {}

  @DistributedLock([text, `a:${text}`, `#{${position}}`, `#{0.${text}}`, `#{0.id${text}}`, ...texts])
  async notLiterals(_order: Order) {}

  @DistributedLock(position > 0 ? 'a:#{0.id}' : ['b:#{0.id}', 'c'])
  async either(_order: Order) {}

  @DistributedLock(position > 0 ? text : (order) => order.id)
  async textOrFunction(_order: Order) {}

  @DistributedLock(untyped, untyped)
  async anything(_order: Order) {}

  @DistributedLock('#{1}' as string)
  async optedOut() {}

  @DistributedLock<(order: Order) => Promise<void>>('#{0.id}', { when: (order) => order.id !== '' })
  async explicit(_order: Order) {}

  @ByOrder
  @Plain('#{0.id}')
  @Composed()
  @ComposedOf('#{0.id}')
  @ByField('id')
  @Typed((order) => order.id)
  async wrapped(_order: Order): Promise<any> {}
}

export class Repository<T extends { id: string }, U> {
  @DistributedLock('#{0.id}:#{1.id}:#{2.id}:#{3.0.id}')
  async save(_entity: T, _other: U, _part: Partial<T>, _all: T[]) {}

  @DistributedLock('#{0.tenant}')
  async subtype(_entity: T) {}

  @DistributedLock('#{0.inner.id}')
  async nested(_entity: { inner: U }) {}
}
