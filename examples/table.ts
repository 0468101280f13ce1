// Storage for the example back ends: rows by id, in a Durable Object's SQLite.

/** A request that the back end turns down, with a code that a program can act on. */
export class Rejection extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  toJSON(): { error: { code: string; message: string } } {
    return { error: { code: this.code, message: this.message } };
  }
}

/** The rows of one kind that belong to one owner. Rows that `visible` rejects do not exist. */
export class Table<Row extends { id: string }> {
  readonly #kv: SyncKvStorage;
  readonly #kind: string;
  readonly #prefix: string;
  readonly #visible: (row: Row) => boolean;

  constructor(kv: SyncKvStorage, owner: string, kind: string, visible: (row: Row) => boolean = () => true) {
    this.#kv = kv;
    this.#kind = kind;
    this.#prefix = `${encodeURIComponent(owner)}/${kind}/`;
    this.#visible = visible;
  }

  /** Every row, in the order of their ids. */
  all(): Row[] {
    return Array.from(this.#kv.list<Row>({ prefix: this.#prefix }), ([, row]) => row).filter(this.#visible);
  }

  find(id: string): Row | undefined {
    const row = this.#kv.get<Row>(this.#prefix + id);
    return row && this.#visible(row) ? row : undefined;
  }

  get(id: string): Row {
    const row = this.find(id);
    if (!row) throw new Rejection(404, "not_found", `There is no ${this.#kind} ${id}.`);
    return row;
  }

  put(row: Row): Row {
    this.#kv.put(this.#prefix + row.id, row);
    return row;
  }

  /** Stores a row under the next id, such as `invitation_000003`. */
  add(fields: Omit<Row, "id">): Row {
    const counter = `#${this.#prefix}`;
    const next = (this.#kv.get<number>(counter) ?? 0) + 1;
    this.#kv.put(counter, next);
    return this.put({ id: `${this.#kind}_${String(next).padStart(6, "0")}`, ...fields } as Row);
  }
}
