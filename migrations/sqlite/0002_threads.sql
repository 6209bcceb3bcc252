-- Threads that are not runs. Their records are in `records`, and each is in the signed log.
CREATE TABLE threads (
    id         TEXT PRIMARY KEY,
    project    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX threads_by_kind ON threads (project, kind, id);

CREATE TRIGGER threads_are_append_only BEFORE UPDATE ON threads
BEGIN SELECT RAISE(ABORT, 'threads are append-only'); END;

CREATE TRIGGER threads_are_kept BEFORE DELETE ON threads
BEGIN SELECT RAISE(ABORT, 'threads are append-only'); END;

CREATE VIEW all_threads AS SELECT id, project FROM runs UNION ALL SELECT id, project FROM threads;
