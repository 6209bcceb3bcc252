-- The search for abandoned runs reads none of those that wait for a person.
CREATE INDEX unended_at_work ON unended (run) WHERE NOT waits;
