// The ledger's accounts, records and motions, and the changes that can be made to them.

import type { Caller } from "../../mcp.ts";
import { Rejection, Table } from "../../table.ts";

export interface LedgerRecord {
  id: string;
  account: string;
  memo: string;
  tags: string[];
  at: string;
}

export interface Motion {
  id: string;
  title: string;
  open: boolean;
  votes: ({ account: string; choice: string; weight: number } & Caller)[];
}

/** What it costs an account to write a record. */
const FEE = 1;

export class Books {
  readonly accounts: Table<{ id: string; balance: number }>;
  readonly records: Table<LedgerRecord>;
  readonly motions: Table<Motion>;

  constructor(kv: SyncKvStorage) {
    this.accounts = new Table(kv, "ledger", "account");
    this.records = new Table(kv, "ledger", "record");
    this.motions = new Table(kv, "ledger", "motion");
    if (!this.accounts.find("treasury")) this.#loadSample();
  }

  write(account: string, memo: string): LedgerRecord {
    const { balance } = this.accounts.get(account);
    if (balance < FEE) throw new Rejection(402, "insufficient_funds", `A record costs ${FEE} credit.`);
    this.accounts.put({ id: account, balance: balance - FEE });
    return this.records.add({ account, memo, tags: [], at: new Date().toISOString() });
  }

  tag(account: string, recordId: string, tag: string): LedgerRecord {
    const record = this.records.get(recordId);
    if (record.account !== account) throw new Rejection(403, "not_yours", "The record is another account's.");
    return this.records.put({ ...record, tags: [...new Set([...record.tags, tag])] });
  }

  vote(account: string, motionId: string, choice: string, caller: Caller): Motion {
    const motion = this.motions.get(motionId);
    if (!motion.open) throw new Rejection(409, "motion_closed", "Voting has ended.");
    if (motion.votes.some((vote) => vote.account === account)) {
      throw new Rejection(409, "already_voted", "A vote cannot be changed.");
    }
    motion.votes.push({ account, choice, weight: this.accounts.get(account).balance, ...caller });
    return this.motions.put(motion);
  }

  #loadSample(): void {
    this.accounts.put({ id: "treasury", balance: 1_000_000 });
    this.accounts.put({ id: "petty_cash", balance: 25 });
    this.motions.put({ id: "raise_fee", title: "Raise the record fee to 2 credits", open: true, votes: [] });
    this.motions.put({ id: "fund_audit", title: "Fund an outside audit", open: true, votes: [] });
    this.motions.put({ id: "adopt_charter", title: "Adopt the charter", open: false, votes: [] });
  }
}
