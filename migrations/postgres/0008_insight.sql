-- Sign-ins to the console. One is good only for as long as its token is.
CREATE TABLE sessions (
    hash       BYTEA PRIMARY KEY,
    project    TEXT COLLATE "C" NOT NULL,
    -- The hash of the token.
    token      BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The tables below are derived from the signed log when someone looks, so that no run's commit pays for them.
-- This says how many of the log's entries they cover.
CREATE TABLE tallied (project TEXT COLLATE "C" PRIMARY KEY, position BIGINT NOT NULL);

-- What the ended runs that began in one hour, or on one day, have used themselves.
CREATE TABLE totals (
    project TEXT COLLATE "C" NOT NULL,
    -- 1 or 24.
    hours   BIGINT NOT NULL,
    -- How many of those came before it, since the Unix epoch.
    period  BIGINT NOT NULL,
    agent   TEXT COLLATE "C" NOT NULL,
    outcome TEXT COLLATE "C" NOT NULL,
    runs    BIGINT NOT NULL,
    tokens  BIGINT NOT NULL,
    usd     DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (project, hours, period, agent, outcome)
);

-- Finds runs by their outcome.
CREATE TABLE endings (
    project TEXT COLLATE "C" NOT NULL,
    outcome TEXT COLLATE "C" NOT NULL,
    run     TEXT COLLATE "C" NOT NULL,
    agent   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (project, outcome, run)
);

CREATE INDEX endings_by_agent ON endings (project, agent, outcome, run);

-- When each agent last called each import.
CREATE TABLE import_uses (
    project TEXT COLLATE "C" NOT NULL,
    agent   TEXT COLLATE "C" NOT NULL,
    import  TEXT COLLATE "C" NOT NULL,
    at      BIGINT NOT NULL,
    PRIMARY KEY (project, agent, import)
);

-- Most members see only their own memories.
CREATE INDEX memories_by_subject ON memories (project, subject, state, seq);
