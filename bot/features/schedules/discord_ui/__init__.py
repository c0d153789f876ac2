"""This package holds what reminders and schedules show and do in Discord."""
