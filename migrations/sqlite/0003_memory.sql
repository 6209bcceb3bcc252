-- Proposals and the records that they become. Recall reaches them only through the tables below.
CREATE TABLE memories (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    -- Null in a request to forget the record that `key` names.
    tier TEXT,
    state TEXT NOT NULL,
    scope TEXT NOT NULL,
    tenant TEXT NOT NULL,
    subject TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT,
    relation TEXT,
    target TEXT,
    text TEXT NOT NULL,
    value TEXT,
    version INTEGER,
    at INTEGER NOT NULL,
    -- Shared by the records that replace one another.
    slot BLOB,
    -- Shared by the records that say the same of one subject.
    fingerprint BLOB,
    run TEXT,
    proposer TEXT NOT NULL,
    committer TEXT,
    reason TEXT,
    retention TEXT NOT NULL,
    proposed_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    UNIQUE (project, id)
) STRICT;

CREATE INDEX memories_by_slot ON memories (slot, version) WHERE slot IS NOT NULL;
CREATE INDEX memories_by_fingerprint ON memories (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX memories_by_run ON memories (run, seq) WHERE run IS NOT NULL;
CREATE INDEX memories_by_state ON memories (project, state, seq);

-- A row for each way of finding a committed record, in each scope that holds it. `lookup` is a
-- digest of the project, the scope, the tier and the key or node, so a query reads one scope's rows alone.
CREATE TABLE memory_index (
    lookup BLOB NOT NULL,
    at INTEGER NOT NULL,
    record INTEGER NOT NULL,
    PRIMARY KEY (lookup, at, record)
) STRICT, WITHOUT ROWID;

-- The words of a committed record, once for each scope, as digests of the scope and the word.
-- The row's id is four times the record's, plus the scope's depth.
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, tokenize = 'ascii');
INSERT INTO memory_terms (memory_terms, rank) VALUES ('secure-delete', 1);

CREATE TABLE memory_vectors (
    record INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    embedding BLOB NOT NULL
) STRICT;

-- The runs that were shown a record, so that forgetting it can erase them.
CREATE TABLE memory_uses (
    record INTEGER NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (record, run)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_uses_by_run ON memory_uses (run);

-- The runs that used memory in each session, for each agent and about each subject.
CREATE TABLE memory_runs (
    project TEXT NOT NULL,
    lookup BLOB NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (project, lookup, run)
) STRICT, WITHOUT ROWID;
