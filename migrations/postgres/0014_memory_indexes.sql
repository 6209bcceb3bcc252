-- While the table is small, PostgreSQL takes any index that starts with the project for as good a way to an id as the right one.
DROP INDEX memories_by_state;
DROP INDEX memories_by_subject;
CREATE INDEX memories_by_state ON memories (state, project, seq);
CREATE INDEX memories_by_subject ON memories (subject, project, state, seq);
