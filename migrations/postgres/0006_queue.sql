-- The queue is graphile_worker's, which installs its own tables in the schema `remit_queue`.

-- Which file or database this was when it was last seen, and when it was last found to be another.
CREATE TABLE origin (
    one         INTEGER PRIMARY KEY CHECK (one = 1),
    identity    TEXT,
    restored_at BIGINT
);
INSERT INTO origin (one) VALUES (1);

-- The cluster, its timeline, the database and a table. The timeline is read from the name of the current WAL file,
-- because the control file learns of a new one only at the next checkpoint.
CREATE FUNCTION database_identity() RETURNS TEXT LANGUAGE sql RETURN concat_ws(' ',
    (pg_control_system()).system_identifier,
    left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    'records'::REGCLASS::OID
);
