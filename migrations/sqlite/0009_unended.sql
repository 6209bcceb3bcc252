-- Keyed by `waits` first, so that the search for abandoned runs reads none of those that wait for a person.
DROP TRIGGER runs_begin;
DROP TRIGGER runs_wait;
DROP TRIGGER runs_end;
ALTER TABLE unended RENAME TO unended_by_run;
CREATE TABLE unended (run TEXT NOT NULL, waits INTEGER NOT NULL, PRIMARY KEY (waits, run)) STRICT, WITHOUT ROWID;
INSERT INTO unended SELECT * FROM unended_by_run;
DROP TABLE unended_by_run;

CREATE TRIGGER runs_begin AFTER INSERT ON runs WHEN NOT EXISTS (SELECT 1 FROM outcomes WHERE run = NEW.id)
BEGIN INSERT INTO unended VALUES (NEW.id, false); END;
CREATE TRIGGER runs_wait AFTER UPDATE OF owner ON runs
BEGIN UPDATE unended SET waits = NEW.owner IS NULL WHERE waits = (NEW.owner IS NOT NULL) AND run = NEW.id; END;
CREATE TRIGGER runs_end AFTER INSERT ON outcomes
BEGIN
    DELETE FROM unended WHERE waits = 0 AND run = NEW.run;
    DELETE FROM unended WHERE waits = 1 AND run = NEW.run;
END;
