-- no-transaction
-- Pages are wiped of stale copies of rows as they are written. This writes each one afresh.
VACUUM;
