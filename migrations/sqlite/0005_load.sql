-- What a project's tier has used on one day, by runs that have ended and by people's commands.
CREATE TABLE daily_use (
    project TEXT NOT NULL,
    tier TEXT NOT NULL,
    -- Since the Unix epoch, in UTC.
    day INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (project, tier, day)
) STRICT, WITHOUT ROWID;

-- The most that each run under a daily cap may still turn out to have used.
CREATE TABLE reservations (
    project TEXT NOT NULL,
    run TEXT NOT NULL,
    tier TEXT NOT NULL,
    at INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (project, run)
) STRICT, WITHOUT ROWID;

-- The runs that count against a limit on how many are under way. One counts only while a live process holds it.
CREATE TABLE seats (
    project TEXT NOT NULL,
    -- Whose limit it is: an agent's or a tier's.
    lane TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (project, lane, run)
) STRICT, WITHOUT ROWID;

-- The run that each caller's idempotency key started.
CREATE TABLE idempotency_keys (
    project TEXT NOT NULL,
    -- A digest of the caller and the key.
    key BLOB NOT NULL,
    -- A digest of that and the request.
    request BLOB NOT NULL,
    run TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (project, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX idempotency_keys_by_age ON idempotency_keys (at);
