import { Injectable } from '@nestjs/common';

type Task = () => Promise<void>;

/** Runs tasks after every module's `onApplicationShutdown`. */
@Injectable()
export class LastHook {
  private firstEnd: object | undefined;
  private tasks: Task[] | undefined;

  /** Called by the modules at both ends of the order. Which of them comes last depends on Nest's version. */
  async reach(end: object): Promise<void> {
    if ((this.firstEnd ??= end) === end) return void (this.tasks ??= []);
    const tasks = this.tasks ?? [];
    this.tasks = undefined;
    await Promise.all(tasks.map((task) => task()));
  }

  /** Keeps the task for the end of Nest's shutdown hooks. If those are not running, it runs the task now. */
  async defer(task: Task): Promise<void> {
    if (this.tasks) this.tasks.push(task);
    else await task();
  }
}
