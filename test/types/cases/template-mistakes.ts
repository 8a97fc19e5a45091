import { DistributedLock } from 'nestjs-distributed-lock';
import { type Observable, of } from 'rxjs';

interface Order {
  id: string;
  customer?: { id: number } | null;
  items: { sku: string }[];
}

declare class Entity {
  id: string;
  private secret: string;
}

const KEY = 'order:#{0.idd}';
declare const prefix: string;

export class Mistakes {
  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock('order:#{0.idd}')
  async misspelt(_order: Order) {}

  // Error: #{4}: the method has no argument 4, counting from 0
  @DistributedLock('order:#{4}')
  async tooFar(_id: string) {}

  // Error: #{0}: the method has no argument 0
  @DistributedLock('order:#{0}')
  async withoutArguments() {}

  // Error: #{ 1.customer.name }: 'customer' has no property 'name'
  @DistributedLock('{shop}:#{0}:#{ 1.customer.name }:#{1.id}', { waitTime: 0, when: (shop) => shop !== '' })
  async deep(_shop: string, _order?: Order) {}

  // Error: #{0.items.0.id}: '0' has no property 'id'
  @DistributedLock('#{0.items.0.id}')
  async inArray(_order: Order) {}

  // Error: #{0.id}: argument 0 has no property 'id'
  @DistributedLock('order:#{0.id}')
  observed(_id: string): Observable<number> {
    return of(1);
  }

  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock(['all', 'order:#{0.idd}', (order) => order.id])
  async inList(_order: Order) {}

  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock(['order:#{0.id}', 'order:#{0.idd}'])
  async inListOfTexts(_order: Order) {}

  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock(KEY)
  static async fromConstant(_order: Order | Entity) {}

  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock(`${prefix}:#{0.idd}`)
  async afterPrefix(_order: Order) {}

  // Error: #{0.idd}: argument 0 has no property 'idd'
  @DistributedLock('order:#{0.idd}')
  async generic<T extends Order>(_order: T) {}

  // Error: #{2.idd}: argument 2 has no property 'idd'
  @DistributedLock('order:#{2.idd}')
  async *rest(..._orders: Order[]) {}

  // Error: #{id}: a placeholder begins with an argument's position, or params
  @DistributedLock('order:#{id}')
  async byName(_id: string) {}

  // Error: #{param.id}: a placeholder begins with
  @DistributedLock('order:#{param.id}')
  async route() {}
}
