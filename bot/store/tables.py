"""Declares for every table what happens to it on `/forget`, on leaving a server, with age, and in a copy.

To add a table, write its migration and append one `Table` here. The copy to PostgreSQL follows this order, so a table
comes after those that it refers to. `table_rules.py` explains the rules, and docs/privacy.md promises them to users.
"""

from bot.store import usage
from bot.store.knowledge.corrections import NOT_IN_THE_KNOWLEDGE
from bot.store.table_rules import (
    AFTER_GRACE,
    DELETE,
    ByHand,
    Cascade,
    Expires,
    Kept,
    MemberId,
    Pruned,
    Reset,
    Table,
    Words,
)

BLANK_MESSAGE = "gone = 1, asks = 0, text = '', author_id = 0, author_name = '', author_roles = ''"
VIA_CONVERSATION = "conversation_id IN (SELECT id FROM conversations WHERE {})"

_FORGET = ByHand("erasure.member_erasure.forget")
_FINISH = ByHand("erasure.member_erasure.finish")
_LEAVE = ByHand("erasure.deletions.leave_guild")
_PRUNE = ByHand("erasure.retention.prune")
_EXPIRE = ByHand("erasure.retention.expire")
_WITH_ITS_RECORD = ByHand("moderation.records.remove")
_FORGET_CORRECTIONS = ByHand("knowledge.corrections.forget")
_OUTDATE_PAGE = ByHand("knowledge.pages.outdate")

_RECORD = Kept("Removing the bot must not wipe the moderators' records.")
_WHO_ACTED = Kept("Moderators can see for 30 days who did what.", until=_FINISH)
_EVIDENCE = Kept("A flagged or reported call stays whole for 30 days. Other calls lose their words.", until=_FINISH)
_BUDGET = Kept("Neither an erasure nor a new invite may reset a budget or a limit.")
_SETTING = Kept("A setting holds until someone changes it.")
_KNOWLEDGE = Kept("Knowledge follows its source, whatever its age.")
_SUSPENSION = Kept("A suspension holds for as long as it was given.")
_OWN_LOGIN = Kept("A login to an MCP server is the owner's, and holds until it is replaced.")
_ERASURE = Kept("The record of an erasure keeps the member's older messages from being read from Discord again.")

TABLES = (
    # Conversations
    Table(
        "conversations",
        on_forget=[
            MemberId("starter_id", Reset("starter_id = 0, invites_starter = 0")),
            MemberId("last_asker_id", Reset("last_asker_id = -1")),  # 0 would mean that the bot was never asked here
            Words(["pending_title", "summary"], _FORGET),
        ],
        on_leave=DELETE,
        retention=_PRUNE,
    ),
    Table(
        "messages",
        on_forget=[MemberId("author_id", Reset(BLANK_MESSAGE), ["author_name", "author_roles", "text"])],
        on_leave=Cascade("conversations"),
        retention=_PRUNE,
        server_via=VIA_CONVERSATION,
    ),
    Table(
        "attachments",
        on_forget=[Words(["name", "label", "problem", "caveat", "text", "whole", "data"], _FORGET)],
        on_leave=Cascade("messages"),
        retention=Cascade("messages"),
        copy_batch=10,
    ),
    Table(
        "quotes",
        on_forget=[MemberId("author_id", ByHand("quotes.remove"), ["author_name", "text"])],
        on_leave=Cascade("messages"),
        retention=Cascade("messages"),
    ),
    Table(
        "turns",
        on_forget=[
            MemberId("asker_id", _FORGET, ["asker_name", "asker_roles"]),
            MemberId("payer_id", Reset("payer_id = 0, payer_roles = ''"), ["payer_roles"]),
            Words(["parts", "notice", "notice_values", "remarks", "lookups"], _FORGET),
        ],
        on_leave=Cascade("conversations"),
        retention=_PRUNE,
        server_via=VIA_CONVERSATION,
    ),
    Table("posts", on_forget=[], on_leave=Cascade("turns"), retention=Cascade("turns")),
    Table("channels", on_forget=[], on_leave=DELETE, retention=Pruned("heard_until")),
    Table(
        "cases",
        on_forget=[],
        on_leave=AFTER_GRACE,
        retention=Pruned(only_if="id NOT IN (SELECT id FROM conversations)"),
    ),
    # What the bot has yet to do in Discord
    Table(
        "notices",
        on_forget=[Words(["text_values"], Kept("A call for the helpers mentions its member, and goes once posted."))],
        on_leave=DELETE,
        retention=Pruned(),
    ),
    Table("leftovers", on_forget=[], on_leave=DELETE, retention=Kept("A row goes once its post is cleaned up.")),
    # Moderation
    Table(
        "tool_calls",
        on_forget=[
            MemberId("member_id", _EVIDENCE, ["member_name", "arguments", "query", "result", "caption", "spaced"]),
            MemberId("decided_by", _WHO_ACTED),
        ],
        on_leave=_RECORD,
        retention=_PRUNE,
    ),
    Table(
        "call_files",
        on_forget=[Words(["name", "description", "data"], _EVIDENCE)],
        on_leave=_RECORD,
        retention=Cascade("tool_calls"),
        copy_batch=10,
    ),
    Table(
        "exchanges",
        on_forget=[
            MemberId("member_id", Kept("The marks on an exchange stay for 30 days.", until=_FINISH), ["member_name"]),
            Words(["question", "reply", "spaced"], _FORGET),
        ],
        on_leave=_LEAVE,
        retention=_PRUNE,
    ),
    Table(
        "reviews", on_forget=[MemberId("member_id", _WHO_ACTED, ["note"])], on_leave=_RECORD, retention=_WITH_ITS_RECORD
    ),
    Table(
        "changes",
        on_forget=[MemberId("member_id", _WHO_ACTED), MemberId("about_id", _WHO_ACTED, ["text_values"])],
        on_leave=_RECORD,
        retention=_PRUNE,
    ),
    Table("log_entries", on_forget=[], on_leave=DELETE, retention=_WITH_ITS_RECORD),
    Table(
        "grants",
        on_forget=[MemberId("member_id", DELETE), MemberId("granted_by", DELETE)],
        on_leave=Cascade("conversations"),
        retention=Cascade("conversations"),
        server_via=VIA_CONVERSATION,
    ),
    Table(
        "suspensions",
        on_forget=[MemberId("member_id", _SUSPENSION, ["reason"]), MemberId("suspended_by", _SUSPENSION)],
        on_leave=_SUSPENSION,
        retention=Expires(0, "ends_at", unit=float),
    ),
    Table("erasures", on_forget=[MemberId("member_id", _ERASURE)], on_leave=_ERASURE, retention=_ERASURE),
    # Budgets and limits
    Table(
        "usage",
        on_forget=[MemberId("member_id", Kept(_BUDGET.why, until=_FINISH))],
        on_leave=_BUDGET,
        retention=Expires(usage.DAYS_BY_MEMBER, "day", unit=usage.day_of),
    ),
    Table("spending", on_forget=[], on_leave=_BUDGET, retention=Expires(usage.DAYS_IN_TOTAL, "day", unit=usage.day_of)),
    Table(
        "occasions",
        on_forget=[MemberId("member_id", Kept(_BUDGET.why, until=_EXPIRE))],
        on_leave=_BUDGET,
        retention=Expires(30),
    ),
    # Servers and their settings
    Table("servers", on_forget=[], on_leave=Kept("A new invite must not lift the server's rules."), retention=_SETTING),
    Table("preferences", on_forget=[MemberId("member_id", DELETE)], on_leave=DELETE, retention=_SETTING),
    Table("layers", on_forget=[], on_leave=DELETE, retention=_SETTING),
    Table("drafts", on_forget=[], on_leave=DELETE, retention=Expires(1)),
    Table("verdicts", on_forget=[], on_leave=AFTER_GRACE, retention=_SETTING),
    Table(
        "departures", on_forget=[], on_leave=Kept("The row times the grace period.", until=_EXPIRE), retention=_EXPIRE
    ),
    Table(
        "facts",
        on_forget=[],
        on_leave=Kept("Which warnings were given stays with the rules. `leave_guild` deletes the server's checkpoint."),
        retention=Kept("Each value holds until it is replaced."),
    ),
    Table("logins", on_forget=[], on_leave=_OWN_LOGIN, retention=_OWN_LOGIN),
    # Knowledge
    Table("sources", on_forget=[], on_leave=AFTER_GRACE, retention=_KNOWLEDGE),
    Table(
        "pages",
        on_forget=[Words(["title", "problem"], _OUTDATE_PAGE)],
        on_leave=Cascade("sources"),
        retention=_KNOWLEDGE,
    ),
    Table("visits", on_forget=[], on_leave=Cascade("sources"), retention=_KNOWLEDGE),
    Table(
        "page_messages",
        on_forget=[MemberId("author_id", _OUTDATE_PAGE)],
        on_leave=Cascade("pages"),
        retention=_KNOWLEDGE,
    ),
    Table(
        "passages",
        on_forget=[Words(["heading", "text", "heading_terms", "terms", "anchor"], _OUTDATE_PAGE)],
        on_leave=Cascade("pages"),
        retention=_KNOWLEDGE,
    ),
    Table(
        "vectors",
        on_forget=[Words(["signs", "data"], Cascade("passages"))],
        on_leave=Cascade("passages"),
        retention=_KNOWLEDGE,
    ),
    Table(
        "corrections",
        on_forget=[
            MemberId("author_id", _FORGET_CORRECTIONS, ["staff_wording", "answer"]),
            MemberId("asker_id", Reset("asker_id = 0")),
            Words(["question"], _FORGET_CORRECTIONS),
        ],
        on_leave=AFTER_GRACE,
        retention=Pruned(only_if=NOT_IN_THE_KNOWLEDGE),
    ),
    # The weekly digest
    Table("quoting_digests", on_forget=[], on_leave=DELETE, retention=Kept("A row goes once its post quotes nobody.")),
    # Memory
    Table(
        "notes",
        on_forget=[MemberId("member_id", DELETE, ["text"])],
        on_leave=DELETE,
        retention=Pruned(last_used="used_at"),
    ),
    # Reminders and schedules
    Table(
        "reminders",
        on_forget=[MemberId("member_id", DELETE, ["text"])],
        on_leave=DELETE,
        retention=Kept("A reminder goes once it is posted, however far ahead that is."),
    ),
    Table("time_zones", on_forget=[MemberId("member_id", DELETE, ["zone"])], on_leave=DELETE, retention=_SETTING),
    Table(
        "schedules",
        on_forget=[MemberId("member_id", DELETE, ["name", "prompt", "zone"])],
        on_leave=DELETE,
        retention=_SETTING,
    ),
)
