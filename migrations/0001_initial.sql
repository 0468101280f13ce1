-- Times are RFC 3339 in UTC with milliseconds, so they sort as text. Tables are WITHOUT ROWID
-- where they can be: each index entry is billed as a row written.

CREATE TABLE policies (
  version INTEGER PRIMARY KEY,
  source TEXT NOT NULL,
  pushed_at TEXT NOT NULL,
  actor TEXT NOT NULL,
  restored_from INTEGER
);

-- A version's pins are one JSON document, cut into parts that fit a row.
CREATE TABLE policy_pins (
  version INTEGER NOT NULL,
  part INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (version, part)
);

-- A copy for listing. Each key's own object is the authority.
CREATE TABLE keys (
  id TEXT PRIMARY KEY,
  created_at TEXT NOT NULL,
  tenant TEXT,
  revision INTEGER NOT NULL,
  record TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX keys_by_age ON keys (created_at);

CREATE TABLE operators (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  role TEXT NOT NULL,
  email TEXT,
  token_hash TEXT NOT NULL,
  created_at TEXT NOT NULL,
  revoked_at TEXT
) WITHOUT ROWID;
CREATE UNIQUE INDEX operators_by_name ON operators (name COLLATE NOCASE) WHERE revoked_at IS NULL;
CREATE UNIQUE INDEX operators_by_email ON operators (email) WHERE revoked_at IS NULL;

-- Console sessions that were ended early. A session is otherwise only a signed cookie.
CREATE TABLE ended_sessions (
  id TEXT PRIMARY KEY,
  expires_at TEXT NOT NULL
) WITHOUT ROWID;

-- Where to find the proposals that need a person. What they hold stays in their keys' objects.
CREATE TABLE approvals (
  id TEXT PRIMARY KEY,
  created_at TEXT NOT NULL,
  waiting_until TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX approvals_by_age ON approvals (created_at);

CREATE TABLE audit (
  at TEXT NOT NULL,
  key_id TEXT NOT NULL,
  seq INTEGER NOT NULL,
  tenant TEXT,
  tool TEXT NOT NULL,
  action TEXT NOT NULL,
  outcome TEXT NOT NULL,
  code TEXT,
  argument_names TEXT NOT NULL,
  labels TEXT NOT NULL,
  proposal_id TEXT,
  actor TEXT,
  policy_version INTEGER,
  request_id TEXT NOT NULL,
  trace_id TEXT,
  duration_ms INTEGER NOT NULL,
  count INTEGER NOT NULL,
  hash TEXT NOT NULL,
  PRIMARY KEY (at, key_id, seq)
) WITHOUT ROWID;
CREATE UNIQUE INDEX audit_by_chain ON audit (key_id, seq);
CREATE INDEX audit_by_outcome ON audit (outcome, at) WHERE outcome <> 'ok';

CREATE TABLE audit_labels (
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  at TEXT NOT NULL,
  key_id TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (name, value, at, key_id, seq)
) WITHOUT ROWID;

-- One row for each key that has been used.
CREATE TABLE chains (
  key_id TEXT PRIMARY KEY,
  -- The last audit row that `usage`, `audit_labels` and `calls` account for.
  counted_seq INTEGER NOT NULL DEFAULT 0,
  calls INTEGER NOT NULL DEFAULT 0,
  last_used_at TEXT,
  -- When the sweep next visits the key. Null while it has no work and no recent use.
  sweep_at TEXT,
  -- Set while a break in the chain keeps its rows from being archived.
  archive_retry_at TEXT
) WITHOUT ROWID;
CREATE INDEX chains_to_sweep ON chains (sweep_at) WHERE sweep_at IS NOT NULL;

-- Each stands for a key's rows from first_seq to seq, which an object in the bucket now holds.
CREATE TABLE checkpoints (
  format INTEGER NOT NULL,
  key_id TEXT NOT NULL,
  first_seq INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  hash TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  sha256 TEXT NOT NULL,
  archived_at TEXT NOT NULL,
  signature TEXT NOT NULL,
  PRIMARY KEY (key_id, seq),
  UNIQUE (key_id, first_seq)
) WITHOUT ROWID;

-- One row: when the cron was last seen.
CREATE TABLE heartbeat (
  id INTEGER PRIMARY KEY,
  at TEXT NOT NULL
);

-- Audit rows counted by the hour, for plots and metrics.
CREATE TABLE usage (
  hour TEXT NOT NULL,
  key_id TEXT NOT NULL,
  tenant TEXT NOT NULL,
  tool TEXT NOT NULL,
  action TEXT NOT NULL,
  outcome TEXT NOT NULL,
  calls INTEGER NOT NULL,
  duration_ms INTEGER NOT NULL,
  PRIMARY KEY (hour, key_id, tenant, tool, action, outcome)
) WITHOUT ROWID;

CREATE TABLE consents (
  key_id TEXT NOT NULL,
  seq INTEGER NOT NULL,
  at TEXT NOT NULL,
  version TEXT NOT NULL,
  ip TEXT,
  user_agent TEXT,
  hash TEXT NOT NULL,
  PRIMARY KEY (key_id, seq)
) WITHOUT ROWID;
CREATE INDEX consents_by_age ON consents (at);

-- Webhook deliveries that have failed at least once.
CREATE TABLE deliveries (
  id TEXT NOT NULL,
  webhook TEXT NOT NULL,
  type TEXT NOT NULL,
  key_id TEXT NOT NULL,
  raised_at TEXT NOT NULL,
  status TEXT NOT NULL,
  attempts INTEGER NOT NULL,
  last_error TEXT,
  next_attempt_at TEXT,
  PRIMARY KEY (raised_at, id, webhook)
) WITHOUT ROWID;

CREATE TRIGGER audit_refuses_updates BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'audit rows cannot be changed'); END;
CREATE TRIGGER audit_refuses_deletes BEFORE DELETE ON audit WHEN NOT EXISTS (SELECT 1 FROM checkpoints WHERE key_id = OLD.key_id AND seq >= OLD.seq) BEGIN SELECT RAISE(ABORT, 'audit rows cannot be deleted until they are archived'); END;
CREATE TRIGGER checkpoints_refuse_updates BEFORE UPDATE ON checkpoints BEGIN SELECT RAISE(ABORT, 'checkpoints cannot be changed'); END;
CREATE TRIGGER checkpoints_refuse_deletes BEFORE DELETE ON checkpoints BEGIN SELECT RAISE(ABORT, 'checkpoints cannot be deleted'); END;
CREATE TRIGGER consents_refuse_updates BEFORE UPDATE ON consents BEGIN SELECT RAISE(ABORT, 'consents cannot be changed'); END;
CREATE TRIGGER consents_refuse_deletes BEFORE DELETE ON consents BEGIN SELECT RAISE(ABORT, 'consents cannot be deleted'); END;

-- REPLACE would otherwise overwrite a row without firing the triggers above.
CREATE TRIGGER audit_keeps_the_first BEFORE INSERT ON audit WHEN EXISTS (SELECT 1 FROM audit WHERE key_id = NEW.key_id AND seq = NEW.seq) BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER checkpoints_keep_the_first BEFORE INSERT ON checkpoints WHEN EXISTS (SELECT 1 FROM checkpoints WHERE key_id = NEW.key_id AND (seq = NEW.seq OR first_seq = NEW.first_seq)) BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER consents_keep_the_first BEFORE INSERT ON consents WHEN EXISTS (SELECT 1 FROM consents WHERE key_id = NEW.key_id AND seq = NEW.seq) BEGIN SELECT RAISE(IGNORE); END;
