-- Work that any process may pick up.
CREATE TABLE jobs (
    -- Never used again, so that a job which ends leaves alone the one that has replaced it.
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    project  TEXT NOT NULL,
    key      TEXT NOT NULL,
    payload  TEXT NOT NULL,
    -- A process that works on the job keeps putting this off.
    run_at   INTEGER NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    UNIQUE (project, key)
) STRICT;
CREATE INDEX jobs_by_time ON jobs (run_at);

-- Which file or database this was when it was last seen, and when it was last found to be another.
CREATE TABLE origin (
    one         INTEGER PRIMARY KEY CHECK (one = 1),
    identity    TEXT,
    restored_at INTEGER
) STRICT;
INSERT INTO origin (one) VALUES (1);
