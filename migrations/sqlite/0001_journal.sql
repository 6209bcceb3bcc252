-- Times are microseconds since the Unix epoch. Digests are 32 bytes of SHA-256.

-- Every component that has run, so that a run can always be traced to its code and definition.
CREATE TABLE components (
    project TEXT NOT NULL,
    digest BLOB NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (project, digest)
) STRICT;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    parent TEXT,
    agent TEXT NOT NULL,
    version TEXT NOT NULL,
    digest BLOB NOT NULL,
    caller TEXT NOT NULL,
    engine TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    -- Raised by whoever takes the run over. Appends made under an older epoch are refused.
    epoch INTEGER NOT NULL,
    -- The process that holds the run, by the name of its lock file. Null while the run waits; empty once let go of.
    owner TEXT
) STRICT, WITHOUT ROWID;

CREATE INDEX runs_by_agent ON runs (project, agent, id);
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;

CREATE TABLE outcomes (
    run TEXT PRIMARY KEY,
    outcome TEXT NOT NULL,
    reason TEXT,
    budget_kind TEXT,
    budget_key TEXT,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    fuel INTEGER NOT NULL,
    wall_ms INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    head BLOB NOT NULL,
    ended_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Whether an owner lives is for its lock file to say.
CREATE VIEW run_states AS SELECT *, false AS is_held FROM runs LEFT JOIN outcomes ON run = id;

-- The runs without an outcome. Outcomes are inserted first, so a run that ends in its first commit never comes here.
-- `waits` spares the search for abandoned runs a look at each one that waits for a person.
CREATE TABLE unended (run TEXT PRIMARY KEY, waits INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TRIGGER runs_begin AFTER INSERT ON runs WHEN NOT EXISTS (SELECT 1 FROM outcomes WHERE run = NEW.id)
BEGIN INSERT INTO unended VALUES (NEW.id, false); END;
CREATE TRIGGER runs_wait AFTER UPDATE OF owner ON runs
BEGIN UPDATE unended SET waits = NEW.owner IS NULL WHERE run = NEW.id; END;

CREATE TRIGGER runs_end AFTER INSERT ON outcomes
BEGIN DELETE FROM unended WHERE run = NEW.run; END;

CREATE TABLE records (
    thread TEXT NOT NULL,
    clock INTEGER NOT NULL,
    id BLOB NOT NULL,
    parent BLOB,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    body TEXT NOT NULL,
    -- Salts and payload bytes. Emptying this erases them, and the chain still verifies.
    parts BLOB NOT NULL,
    UNIQUE (thread, clock)
) STRICT;

CREATE TRIGGER runs_are_append_only
BEFORE UPDATE OF id, project, parent, agent, version, digest, caller, engine, started_at ON runs
BEGIN SELECT RAISE(ABORT, 'runs are append-only'); END;

CREATE TRIGGER outcomes_are_append_only BEFORE UPDATE ON outcomes
BEGIN SELECT RAISE(ABORT, 'outcomes are append-only'); END;

CREATE TRIGGER records_are_append_only
BEFORE UPDATE OF thread, clock, id, parent, actor, kind, at, body ON records
BEGIN SELECT RAISE(ABORT, 'records are append-only'); END;

CREATE TRIGGER runs_are_kept BEFORE DELETE ON runs
BEGIN SELECT RAISE(ABORT, 'runs are append-only'); END;

CREATE TRIGGER outcomes_are_kept BEFORE DELETE ON outcomes
BEGIN SELECT RAISE(ABORT, 'outcomes are append-only'); END;

CREATE TRIGGER records_are_kept BEFORE DELETE ON records
BEGIN SELECT RAISE(ABORT, 'records are append-only'); END;

-- One row for each attempt at a model call. The records are the ledger, so the two cannot differ.
CREATE VIEW ledger AS
SELECT project, agent, thread AS run, at,
    body ->> 'route' AS route, body ->> 'model' AS model,
    body ->> 'routing_mode' AS routing_mode, body ->> 'complexity_score' AS complexity_score,
    body ->> 'input_tokens' AS input_tokens, body ->> 'cached_tokens' AS cached_tokens,
    body ->> 'output_tokens' AS output_tokens, body ->> 'usd' AS usd,
    body ->> 'estimated' AS estimated, body ->> 'error' AS error
FROM records JOIN runs ON runs.id = thread
WHERE kind = 'core.work.turn.v1';

-- A transaction first inserts here the runs that it appends to, and fails if it has lost one.
CREATE VIEW claims (run, project, epoch) AS SELECT id, project, epoch FROM runs;

CREATE TRIGGER claims_are_checked INSTEAD OF INSERT ON claims
WHEN NOT EXISTS (SELECT 1 FROM runs WHERE id = NEW.run AND project = NEW.project AND epoch = NEW.epoch)
BEGIN SELECT RAISE(ABORT, 'another process has taken over the run'); END;

-- The signed log: an entry each time that a run ends or waits, each linked to the one before.
CREATE TABLE log (
    position INTEGER PRIMARY KEY,
    previous BLOB NOT NULL,
    run TEXT NOT NULL,
    clock INTEGER NOT NULL,
    record BLOB NOT NULL,
    signature BLOB NOT NULL
) STRICT;

CREATE INDEX log_by_run ON log (run, clock);

CREATE TRIGGER log_is_append_only BEFORE UPDATE ON log
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

CREATE TRIGGER log_is_kept BEFORE DELETE ON log
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

-- Only the latest is kept, so that whoever cuts the log short finds no earlier one to put here.
CREATE TABLE checkpoint (
    one  INTEGER PRIMARY KEY CHECK (one = 1),
    size INTEGER NOT NULL,
    hash BLOB NOT NULL,
    signature BLOB NOT NULL
) STRICT;

-- Orders to stop an agent, a group or one run.
CREATE TABLE switches (
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    by TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (project, kind, name)
) STRICT;
