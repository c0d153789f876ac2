-- Entries used to show queries, results and notes even where they quoted nothing. `quotes` now stands for those too,
-- so the check at each start takes back what the log's readers may not read.
UPDATE log_entries SET quotes = 1
WHERE quotes = 0 AND message_id <> 0 AND NOT EXISTS (SELECT 1 FROM changes WHERE id = subject_id);
