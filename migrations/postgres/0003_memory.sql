CREATE EXTENSION IF NOT EXISTS vector;

-- Proposals and the records that they become. Recall reaches them only through the tables below.
CREATE TABLE memories (
    seq BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    -- Null in a request to forget the record that `key` names.
    tier TEXT,
    state TEXT NOT NULL,
    scope TEXT NOT NULL,
    tenant TEXT COLLATE "C" NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT,
    relation TEXT,
    target TEXT,
    text TEXT NOT NULL,
    value TEXT,
    version BIGINT,
    at BIGINT NOT NULL,
    -- Shared by the records that replace one another.
    slot BYTEA,
    -- Shared by the records that say the same of one subject.
    fingerprint BYTEA,
    run TEXT COLLATE "C",
    proposer TEXT NOT NULL,
    committer TEXT,
    reason TEXT,
    retention TEXT NOT NULL,
    proposed_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    UNIQUE (project, id)
);

CREATE INDEX memories_by_slot ON memories (slot, version) WHERE slot IS NOT NULL;
CREATE INDEX memories_by_fingerprint ON memories (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX memories_by_run ON memories (run, seq) WHERE run IS NOT NULL;
CREATE INDEX memories_by_state ON memories (project, state, seq);

-- A row for each way of finding a committed record, in each scope that holds it. `lookup` is a
-- digest of the project, the scope, the tier and the key or node, so a query reads one scope's rows alone.
CREATE TABLE memory_index (
    lookup BYTEA NOT NULL,
    at BIGINT NOT NULL,
    record BIGINT NOT NULL,
    PRIMARY KEY (lookup, at, record)
);

-- The words of a committed record, once for each scope, as digests of the scope and the word.
-- The row's id is four times the record's, plus the scope's depth.
CREATE TABLE memory_terms (rowid BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL);
CREATE INDEX memory_terms_by_term ON memory_terms USING GIN (terms) WITH (fastupdate = off);

CREATE TABLE memory_vectors (
    record BIGINT PRIMARY KEY,
    model TEXT NOT NULL,
    embedding VECTOR NOT NULL
);

-- The runs that were shown a record, so that forgetting it can erase them.
CREATE TABLE memory_uses (
    record BIGINT NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (record, run)
);

CREATE INDEX memory_uses_by_run ON memory_uses (run);

-- The runs that used memory in each session, for each agent and about each subject.
CREATE TABLE memory_runs (
    project TEXT COLLATE "C" NOT NULL,
    lookup BYTEA NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (project, lookup, run)
);
