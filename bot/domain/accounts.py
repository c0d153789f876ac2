"""Removes the owner's account ids and fragments of API keys from a provider's error messages."""

import re

_GONE = "…"
_FLAGS = re.IGNORECASE | re.ASCII | re.VERBOSE

# The part of an address or a resource's name that says whose it is. The group `kept` stands before that part.
_IN_A_NAME = re.compile(
    r"""
      (?<![\w.+*-]) [\w.+*-]++ @ [\w*-]++ \. [\w.-]*\w                            # an e-mail address
    | \b arn:aws [\w:-]*+ (?: (?<=:foundation-model) | (?<=:inference-profile) | [\w/.:@+=-]*+ )
    | (?<![\w.-]) [\w-]++ (?= (?:\.[\w-]{1,63}){1,3}\.azure\.\w | \.azure-api\.net )
    | (?<=[\w/]) \? [\w-]++ = [^\s'"`)>]*+                                        # the query of an address
    | (?P<kept>
          \b (?: organi[sz]ations | orgs | projects | workspaces | teams | users | (?:billing)?accounts | keys
               | subscriptions | resourcegroups | tenants ) /
        | / (?: team | project | workspace ) /
        | \b ft: [\w.-]{1,100}+ :                                                 # a fine-tuned model's owner
      ) [\w.%-]*\w
    """,
    _FLAGS,
)
# A value after a word that says what it is. After a `certain` label it is an id however it looks.
_LABELLED = re.compile(
    r"""
    (?<![a-z])
    (?: (?P<certain_key> (?:api[ ])? key [ ] (?: provided(?=:) | end(?:ing|s) [ ] (?:in|with) ) )
      | (?: organi[sz]ation | org | project | workspace | team | user | account | subscription | tenant | principal
          | customer | resource(?:[ ]group)? | api[ _-]?key | request(?=[ _-]?id) )
        (?P<certain> [ _-]? (?:id|number|name|alias) (?=['"]?[ ]?[:=]) )? (?: [ _-]? (?:id|number|name) )?
    )
    (?: ['"]? [ ]? [:=] [ ]? | [ ] )
    (?: (?P<quote>['"`]) (?P<quoted>[^'"`]{1,100}) (?P=quote) | [(<]? (?P<bare>[\w*.-]{0,300}[\w*]) )
    """,
    _FLAGS,
)
_LIKE_AN_ID = re.compile(r"\d{9}|\D.*\d|\d+[a-z].{5}|.+[_-]", re.IGNORECASE)
_TOKEN = re.compile(r"[\w*•…+=-]++(?:\.++[\w*•…+=-]++)*+|\.{3}[\w-]++", re.ASCII)
_ID_OR_KEY = re.compile(
    r"""
      ^ (?: sk-. | gsk_. | AIza | org-(?!id|level|wide). )
    | ^ (?: org | proj | wrkspc | user | team | acct | req | ak | xai ) [_-] (?=[a-z]*+[A-Z\d]|[a-z]{16}) [A-Za-z\d]{6}
    | [\da-fA-F]{8} (?:-[\da-fA-F]{4}){3}                                         # a UUID
    | [*•]{3} | (?:\.{3}|…) \w                                                    # a key that is partly masked
    | (?<![A-Za-z\d]) (?=[A-Za-z\d]{16}) (?:\d*+[A-Za-z]++\d){3}                  # a long random run
    | (?<![A-Za-z\d]) (?=[A-Za-z\d]{24}) \d*+[A-Za-z]++\d
    """,
    re.VERBOSE | re.ASCII,
)


def without_account(words: str) -> str:
    """Returns a provider's words with "…" in place of each id of an account and each piece of a key.

    An id is known by its shape or by its label, so a name that reads as an ordinary word stays unless it is quoted.
    """
    words = _IN_A_NAME.sub(lambda found: (found["kept"] or "") + _GONE, words)
    words = _TOKEN.sub(lambda token: _GONE if _ID_OR_KEY.search(token[0]) else token[0], words)
    kept = []
    end = position = 0
    while found := _LABELLED.search(words, position):
        start, stop = found.span("quoted" if found["quoted"] else "bare")
        position = start  # a value that is no id may be a label itself, as in "user account 12345678901"
        if found["certain"] or found["certain_key"] or found["quoted"] or _LIKE_AN_ID.match(found["bare"]):
            kept += [words[end:start], _GONE]
            end = position = stop
    return "".join([*kept, words[end:]])
