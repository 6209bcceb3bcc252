-- Finds the runs that go on with a run's conversation, which forgetting erases with it.
CREATE INDEX records_by_continued ON records ((body ->> 'continues')) WHERE clock = 0 AND instr(body, '"continues":') > 0;
