-- What a project's tier has used on one day, by runs that have ended and by people's commands.
CREATE TABLE daily_use (
    project TEXT COLLATE "C" NOT NULL,
    tier TEXT COLLATE "C" NOT NULL,
    -- Since the Unix epoch, in UTC.
    day BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (project, tier, day)
);

-- The most that each run under a daily cap may still turn out to have used.
CREATE TABLE reservations (
    project TEXT COLLATE "C" NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    tier TEXT COLLATE "C" NOT NULL,
    at BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (project, run)
);

-- The runs that count against a limit on how many are under way. One counts only while a live process holds it.
CREATE TABLE seats (
    project TEXT COLLATE "C" NOT NULL,
    -- Whose limit it is: an agent's or a tier's.
    lane TEXT COLLATE "C" NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (project, lane, run)
);

-- The run that each caller's idempotency key started.
CREATE TABLE idempotency_keys (
    project TEXT COLLATE "C" NOT NULL,
    -- A digest of the caller and the key.
    key BYTEA NOT NULL,
    -- A digest of that and the request.
    request BYTEA NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (project, key)
);

CREATE INDEX idempotency_keys_by_age ON idempotency_keys (at);
