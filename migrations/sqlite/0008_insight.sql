-- Sign-ins to the console. One is good only for as long as its token is.
CREATE TABLE sessions (
    hash       BLOB PRIMARY KEY,
    project    TEXT NOT NULL,
    -- The hash of the token.
    token      BLOB NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The tables below are derived from the signed log when someone looks, so that no run's commit pays for them.
-- This says how many of the log's entries they cover.
CREATE TABLE tallied (project TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- What the ended runs that began in one hour, or on one day, have used themselves.
CREATE TABLE totals (
    project TEXT NOT NULL,
    -- 1 or 24.
    hours   INTEGER NOT NULL,
    -- How many of those came before it, since the Unix epoch.
    period  INTEGER NOT NULL,
    agent   TEXT NOT NULL,
    outcome TEXT NOT NULL,
    runs    INTEGER NOT NULL,
    tokens  INTEGER NOT NULL,
    usd     REAL NOT NULL,
    PRIMARY KEY (project, hours, period, agent, outcome)
) STRICT, WITHOUT ROWID;

-- Finds runs by their outcome.
CREATE TABLE endings (
    project TEXT NOT NULL,
    outcome TEXT NOT NULL,
    run     TEXT NOT NULL,
    agent   TEXT NOT NULL,
    PRIMARY KEY (project, outcome, run)
) STRICT, WITHOUT ROWID;

CREATE INDEX endings_by_agent ON endings (project, agent, outcome, run);

-- When each agent last called each import.
CREATE TABLE import_uses (
    project TEXT NOT NULL,
    agent   TEXT NOT NULL,
    import  TEXT NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (project, agent, import)
) STRICT, WITHOUT ROWID;

-- Most members see only their own memories.
CREATE INDEX memories_by_subject ON memories (project, subject, state, seq);
