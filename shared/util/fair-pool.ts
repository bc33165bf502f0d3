export interface PoolLimits {
  /** How many tasks run at once, not counting slow ones. */
  workers: number;
  /** How many tasks of one namespace run at once, slow or not. */
  perNamespace: number;
}

/** A task that takes this long is waiting for something, such as an admission webhook that hangs. */
const SLOW_MS = 1000;
/** This many slow tasks for each worker are set aside. More mean that the API server itself is slow. */
const SLOW_PER_WORKER = 8;

interface Backlog {
  namespace: string | undefined;
  /** A list that is linked, because `shift` takes linear time on a long array. */
  first?: Waiting;
  last?: Waiting;
  size: number;
  running: number;
}

interface Waiting {
  task: () => Promise<void>;
  next?: Waiting;
}

/**
 * A pool of workers in which namespaces take turns. Within a namespace, tasks start in order. A slow task
 * gives its worker back, so it holds up only its own namespace.
 */
export class FairPool {
  readonly #limits: PoolLimits;
  readonly #backlogs = new Map<string | undefined, Backlog>();
  /** The backlogs that may start a task, in the order of their turns. */
  readonly #ready = new Set<Backlog>();
  #running = 0;
  #slow = 0;

  constructor(limits: PoolLimits) {
    this.#limits = limits;
  }

  /** How many tasks of the namespace wait or run. */
  sizeOf(namespace: string | undefined): number {
    return this.#backlogs.get(namespace)?.size ?? 0;
  }

  run<Result>(namespace: string | undefined, task: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const backlog = this.#backlogs.get(namespace) ?? { namespace, size: 0, running: 0 };
      this.#backlogs.set(namespace, backlog);
      const waiting: Waiting = {
        task: async () => {
          try {
            resolve(await task());
          } catch (error) {
            reject(error);
          }
        },
      };
      if (backlog.last) backlog.last.next = waiting;
      else backlog.first = waiting;
      backlog.last = waiting;
      backlog.size++;
      this.#lineUp(backlog);
      this.#startTasks();
    });
  }

  #lineUp(backlog: Backlog): void {
    if (backlog.first && backlog.running < this.#limits.perNamespace) this.#ready.add(backlog);
  }

  #startTasks(): void {
    const { workers } = this.#limits;
    while (this.#running - Math.min(this.#slow, workers * SLOW_PER_WORKER) < workers) {
      const [backlog] = this.#ready;
      if (!backlog?.first) return;
      const { task, next } = backlog.first;
      backlog.first = next;
      if (!next) backlog.last = undefined;
      backlog.running++;
      this.#running++;
      this.#ready.delete(backlog);
      this.#lineUp(backlog);
      void this.#execute(backlog, task);
    }
  }

  async #execute(backlog: Backlog, task: Waiting["task"]): Promise<void> {
    let isSlow = false;
    const timer = setTimeout(() => {
      isSlow = true;
      this.#slow++;
      this.#startTasks();
    }, SLOW_MS).unref();
    await task();
    clearTimeout(timer);
    if (isSlow) this.#slow--;
    if (--backlog.size === 0) this.#backlogs.delete(backlog.namespace);
    backlog.running--;
    this.#running--;
    this.#lineUp(backlog);
    this.#startTasks();
  }
}
