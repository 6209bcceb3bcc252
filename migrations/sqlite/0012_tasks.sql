-- Lists the A2A tasks that have ended. It is derived from the signed log with the totals, so they all start afresh.
CREATE TABLE ended_tasks (
    project  TEXT NOT NULL,
    caller   TEXT NOT NULL,
    agent    TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    ended_at INTEGER NOT NULL,
    run      TEXT NOT NULL,
    context  TEXT NOT NULL,
    state    TEXT NOT NULL,
    PRIMARY KEY (project, caller, agent, endpoint, ended_at, run)
) STRICT, WITHOUT ROWID;

DELETE FROM tallied;
DELETE FROM totals;
DELETE FROM endings;
DELETE FROM import_uses;
