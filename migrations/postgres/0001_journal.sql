-- Times are microseconds since the Unix epoch. Digests are 32 bytes of SHA-256.
-- Text is compared byte by byte, as on SQLite. It cannot hold NUL, so the store writes that as
-- the bytes 01 01, and 01 as 01 02.

DO $$ BEGIN
    IF current_setting('server_encoding') != 'UTF8' THEN RAISE 'the database must have the encoding UTF8'; END IF;
END $$;

-- SQLite's `text ->> name` and `instr`, so that a query is written once.
CREATE FUNCTION json_field(document TEXT, name TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN strpos(document, '\u0000') = 0 THEN document
    ELSE regexp_replace(document, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\u0001\\u0001', 'g') END::json ->> name;

CREATE OPERATOR ->> (LEFTARG = TEXT, RIGHTARG = TEXT, FUNCTION = json_field);

CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN position(part IN whole);
CREATE FUNCTION instr(whole BYTEA, part BYTEA) RETURNS INTEGER LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN position(part IN whole);

-- A trigger that fails with its argument.
CREATE FUNCTION refuse() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN RAISE '%', TG_ARGV[0]; END $$;

-- Every component that has run, so that a run can always be traced to its code and definition.
CREATE TABLE components (
    project TEXT COLLATE "C" NOT NULL,
    digest  BYTEA NOT NULL,
    bytes   BYTEA NOT NULL,
    rowid   BIGINT GENERATED ALWAYS AS IDENTITY UNIQUE,
    PRIMARY KEY (project, digest)
);

CREATE TABLE runs (
    id         TEXT COLLATE "C" PRIMARY KEY,
    project    TEXT COLLATE "C" NOT NULL,
    parent     TEXT COLLATE "C",
    agent      TEXT COLLATE "C" NOT NULL,
    version    TEXT COLLATE "C" NOT NULL,
    digest     BYTEA NOT NULL,
    caller     TEXT COLLATE "C" NOT NULL,
    engine     TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- Raised by whoever takes the run over. Appends made under an older epoch are refused.
    epoch      BIGINT NOT NULL,
    -- The process that holds the run, by the name of its lock. Null once the run waits or ends; empty once let go of.
    owner      TEXT COLLATE "C"
);

CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_agent ON runs (project, agent, id);
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;

CREATE TABLE outcomes (
    run         TEXT COLLATE "C" PRIMARY KEY,
    outcome     TEXT NOT NULL,
    reason      TEXT,
    budget_kind TEXT,
    budget_key  TEXT,
    tokens      BIGINT NOT NULL,
    usd         DOUBLE PRECISION NOT NULL,
    fuel        BIGINT NOT NULL,
    wall_ms     BIGINT NOT NULL,
    calls       BIGINT NOT NULL,
    head        BYTEA NOT NULL,
    ended_at    BIGINT NOT NULL
);

-- A live process holds this advisory lock, on a connection that it keeps for nothing else.
CREATE FUNCTION owner_lock(owner TEXT) RETURNS BIGINT LANGUAGE sql IMMUTABLE RETURN hashtextextended('owner:' || owner, 0);

CREATE FUNCTION is_alive(owner TEXT) RETURNS BOOLEAN LANGUAGE plpgsql STABLE AS $$ BEGIN
    IF pg_try_advisory_lock_shared(owner_lock(owner)) THEN RETURN NOT pg_advisory_unlock_shared(owner_lock(owner)); END IF;
    RETURN true;
END $$;

CREATE VIEW run_states AS
SELECT *, CASE WHEN owner != '' THEN is_alive(owner) ELSE false END AS is_held FROM runs LEFT JOIN outcomes ON run = id;

-- The runs without an outcome.
-- `waits` spares the search for abandoned runs a look at each one that waits for a person.
CREATE TABLE unended (run TEXT COLLATE "C" PRIMARY KEY, waits BOOLEAN NOT NULL);
CREATE FUNCTION stop_waiting() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN
    UPDATE unended SET waits = false WHERE run = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER runs_go_on AFTER UPDATE OF owner ON runs FOR EACH ROW WHEN (OLD.owner IS NULL AND NEW.owner IS NOT NULL)
EXECUTE FUNCTION stop_waiting();

CREATE TABLE records (
    thread TEXT COLLATE "C" NOT NULL,
    clock  BIGINT NOT NULL,
    id     BYTEA NOT NULL,
    parent BYTEA,
    actor  TEXT COLLATE "C" NOT NULL,
    kind   TEXT COLLATE "C" NOT NULL,
    at     BIGINT NOT NULL,
    -- Not JSONB, because `id` hashes these very bytes.
    body   TEXT COLLATE "C" NOT NULL,
    -- Salts and payload bytes. Emptying this erases them, and the chain still verifies.
    parts  BYTEA NOT NULL,
    PRIMARY KEY (thread, clock)
);

-- ANALYZE would keep samples of payloads, which erasing does not reach.
ALTER TABLE records ALTER parts SET STATISTICS 0;

CREATE TRIGGER runs_are_append_only
BEFORE UPDATE OF id, project, parent, agent, version, digest, caller, engine, started_at ON runs
EXECUTE FUNCTION refuse('runs are append-only');

CREATE TRIGGER outcomes_are_append_only BEFORE UPDATE ON outcomes EXECUTE FUNCTION refuse('outcomes are append-only');

CREATE TRIGGER records_are_append_only BEFORE UPDATE OF thread, clock, id, parent, actor, kind, at, body ON records
EXECUTE FUNCTION refuse('records are append-only');

CREATE TRIGGER runs_are_kept BEFORE DELETE OR TRUNCATE ON runs EXECUTE FUNCTION refuse('runs are append-only');
CREATE TRIGGER outcomes_are_kept BEFORE DELETE OR TRUNCATE ON outcomes EXECUTE FUNCTION refuse('outcomes are append-only');
CREATE TRIGGER records_are_kept BEFORE DELETE OR TRUNCATE ON records EXECUTE FUNCTION refuse('records are append-only');

-- One row for each attempt at a model call. The records are the ledger, so the two cannot differ.
CREATE VIEW ledger AS
SELECT project, agent, thread AS run, at,
       body ->> 'route' AS route, body ->> 'model' AS model,
       body ->> 'routing_mode' AS routing_mode, (body ->> 'complexity_score')::DOUBLE PRECISION AS complexity_score,
       (body ->> 'input_tokens')::BIGINT AS input_tokens, (body ->> 'cached_tokens')::BIGINT AS cached_tokens,
       (body ->> 'output_tokens')::BIGINT AS output_tokens, (body ->> 'usd')::DOUBLE PRECISION AS usd,
       (body ->> 'estimated')::BOOLEAN AS estimated, body ->> 'error' AS error
FROM records JOIN runs ON runs.id = thread
WHERE kind = 'core.work.turn.v1';

-- A transaction first locks here the runs that it appends to, and fails if it has lost one. A takeover then waits
-- for it, and finds the owner changed if the run has been closed meanwhile.
-- Plans are kept, and one that was made while a table was small must not scan it once it is large.
CREATE FUNCTION claim(ids TEXT[], projects TEXT[], epochs BIGINT[], closing TEXT[], ending TEXT[]) RETURNS VOID
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$ BEGIN
    FOR n IN 1..cardinality(ids) LOOP
        PERFORM FROM runs WHERE id = ids[n] AND project || '' = projects[n] AND epoch = epochs[n] FOR NO KEY UPDATE;
        IF NOT FOUND THEN RAISE 'another process has taken over the run'; END IF;
    END LOOP;
    IF cardinality(closing) > 0 THEN
        UPDATE runs SET owner = NULL WHERE id = ANY (closing);
        DELETE FROM unended WHERE run = ANY (ending);
        IF NOT closing <@ ending THEN UPDATE unended SET waits = true WHERE run = ANY (closing); END IF;
    END IF;
END $$;

-- The signed log: an entry each time that a run ends or waits, each linked to the one before.
CREATE TABLE log (
    position  BIGINT PRIMARY KEY,
    previous  BYTEA NOT NULL,
    run       TEXT COLLATE "C" NOT NULL,
    clock     BIGINT NOT NULL,
    record    BYTEA NOT NULL,
    signature BYTEA NOT NULL
);

CREATE INDEX log_by_run ON log (run, clock);

CREATE TRIGGER log_is_append_only BEFORE UPDATE ON log EXECUTE FUNCTION refuse('the log is append-only');
CREATE TRIGGER log_is_kept BEFORE DELETE OR TRUNCATE ON log EXECUTE FUNCTION refuse('the log is append-only');

-- Only the latest is kept, so that whoever cuts the log short finds no earlier one to put here.
CREATE TABLE checkpoint (
    one       INTEGER PRIMARY KEY CHECK (one = 1),
    size      BIGINT NOT NULL,
    hash      BYTEA NOT NULL,
    signature BYTEA NOT NULL
);

-- The public key that all nodes sign with. It keeps them in step; verifying never trusts it.
CREATE TABLE signer (
    one        INTEGER PRIMARY KEY CHECK (one = 1),
    public_key TEXT NOT NULL
);

-- Locks the log until the transaction ends, and gives the checkpoint that whoever held it last has left.
CREATE FUNCTION lock_log(own_key TEXT) RETURNS SETOF checkpoint LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('log', 0));
    IF EXISTS (SELECT FROM signer WHERE public_key != own_key) THEN
        RAISE 'the signing key has been replaced; restart with the new REMIT_SIGNING_KEY';
    END IF;
    RETURN QUERY SELECT * FROM checkpoint;
END $$;

-- Orders to stop an agent, a group or one run.
CREATE TABLE switches (
    project TEXT COLLATE "C" NOT NULL,
    kind    TEXT COLLATE "C" NOT NULL,
    name    TEXT COLLATE "C" NOT NULL,
    by      TEXT NOT NULL,
    at      BIGINT NOT NULL
);

CREATE UNIQUE INDEX switches_by_name ON switches (project, kind, lower(name));
