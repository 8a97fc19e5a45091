import { DistributedLock } from 'nestjs-distributed-lock';

interface Order {
  id: string;
  items: string[];
}

export class Orders {
  @DistributedLock((order) => `order:${order.id}`)
  async inferred(_order: Order, _cents: number) {}

  @DistributedLock((order: Order, cents: number) => `${order.id}:${cents}`)
  async annotated(_order: Order, _cents: number) {}

  @DistributedLock(['all', 'order:#{0.id}', (order) => order.items])
  async several(_order: Order) {}

  @DistributedLock([() => 'all', (order) => order.id, (order: Order) => order.items])
  async severalFunctions(_order: Order) {}

  @DistributedLock((...ids) => ids)
  async rest(..._ids: string[]) {}

  @DistributedLock((id) => id ?? 'all')
  async optional(_id?: string) {}

  // @ts-expect-error An order has no such property.
  @DistributedLock((order) => order.number)
  async misspelt(_order: Order) {}

  // @ts-expect-error The method takes a string.
  @DistributedLock((id: number) => `order:${id}`)
  async otherType(_id: string) {}

  // @ts-expect-error The method takes one argument.
  @DistributedLock((id: string, tenant: string) => `${tenant}:${id}`)
  async tooMany(_id: string) {}

  // @ts-expect-error The key may be undefined.
  @DistributedLock((id) => id)
  async maybe(_id?: string) {}

  // @ts-expect-error A key is text.
  @DistributedLock((id) => id)
  async numeric(_id: number) {}

  // @ts-expect-error A key is not a promise.
  @DistributedLock(async (id) => id)
  async promised(_id: string) {}
}
