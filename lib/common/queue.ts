export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A first-in, first-out list that any member can leave in constant time. A member is in one queue at most. */
export class Queue<T extends Linked<T>> {
  first: T | undefined = undefined;
  private last: T | undefined = undefined;

  add(member: T): void {
    member.previous = this.last;
    if (this.last) this.last.next = member;
    else this.first = member;
    this.last = member;
  }

  remove(member: T): void {
    const { previous, next } = member;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    member.previous = member.next = undefined;
  }

  toArray(): T[] {
    const members: T[] = [];
    for (let member = this.first; member; member = member.next) members.push(member);
    return members;
  }
}
