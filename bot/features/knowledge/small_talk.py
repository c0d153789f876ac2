"""Tells the words that name a topic from those that members say about any topic, such as thanks and greetings."""

from bot.store.knowledge.terms import search_terms

_ANY_TOPIC = """afternoon again ah ahead all alright already also amazing another answer anybody anymore anyone anything
    anyway appreciate appreciated awesome bro btw bump bye cheers closing continue cool d detail details didn didnt
    doesn doesnt don dont elaborate else evening everybody everyone exactly example explain fine fixed folks getting
    glad gm gn go good got great guys haha happy having hear hello help helped helps here hey hi hm hmm idea ideas im
    isn issue just know ll lmao lol lot luck many marking mean more morning much need nice night no nope not nothing now
    np oh ok okay one other perfect pls plz problem question re really resolved same say see solved somebody someone
    something sorry still sure tell thank thanks think thx too tried try ty up urgent us ve very way ways welcome
    well won wont work worked working works wow yeah yep yes yet yo"""
_EMPTY_WORDS = frozenset(_ANY_TOPIC.split())


def topic_words(text: str) -> list[str]:
    """Return the search terms that say what a text is about. Small talk, such as "tell me more", has none."""
    return [term for term in search_terms(text) if term not in _EMPTY_WORDS]
