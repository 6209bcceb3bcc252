-- Finds the runs that go on with a run's conversation, which forgetting erases with it.
CREATE INDEX records_by_continued ON records ((body ->> 'continues')) WHERE clock = 0 AND instr(body, '"continues":') > 0;

-- While the table is small, any index that starts with the project seems as good a way to an id as the right one.
DROP INDEX memories_by_state, memories_by_subject;
CREATE INDEX memories_by_state ON memories (state, project, seq);
CREATE INDEX memories_by_subject ON memories (subject, project, state, seq);
