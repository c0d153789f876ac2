-- PostgreSQL's own ranking ignores how rare a word is, so each process keeps an index of its own.
SELECT 1;
