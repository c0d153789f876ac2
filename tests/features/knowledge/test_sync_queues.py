"""One server's long syncs keep neither another server's nor its own pins waiting."""

import asyncio

from bot.domain.knowledge import OWNER, KnowledgeSource, SourceKind
from bot.features.knowledge.sync_queues import SyncQueues


async def test_long_syncs_leave_room_for_other_servers_pins_new_sources_and_the_owners():
    queues, begun = SyncQueues(), []

    async def sync(source):
        async with queues.turn_of(source):
            begun.append(source.name)
            await asyncio.Event().wait()

    sources = [
        *[("crowd", SourceKind.FORUM, 1, 5)] * 9,
        ("other server", SourceKind.SITE, 2, 5),
        ("pins", SourceKind.PINS, 1, 5),
        ("new", SourceKind.SITE, 1, 0),
        ("owner", SourceKind.SITE, OWNER, 5),
    ]
    tasks = [
        asyncio.create_task(sync(KnowledgeSource(kind, name, "", id=number, guild_id=guild_id, synced_at=synced_at)))
        for number, (name, kind, guild_id, synced_at) in enumerate(sources)
    ]
    await asyncio.sleep(0)
    assert begun == ["crowd", "crowd", "other server", "pins", "new", "owner"]
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
