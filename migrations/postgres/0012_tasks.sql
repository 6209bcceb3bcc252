-- Lists the A2A tasks that have ended. It is derived from the signed log with the totals, so they all start afresh.
CREATE TABLE ended_tasks (
    project  TEXT COLLATE "C" NOT NULL,
    caller   TEXT COLLATE "C" NOT NULL,
    agent    TEXT COLLATE "C" NOT NULL,
    endpoint TEXT COLLATE "C" NOT NULL,
    ended_at BIGINT NOT NULL,
    run      TEXT COLLATE "C" NOT NULL,
    context  TEXT COLLATE "C" NOT NULL,
    state    TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (project, caller, agent, endpoint, ended_at, run)
);

DELETE FROM tallied;
DELETE FROM totals;
DELETE FROM endings;
DELETE FROM import_uses;
