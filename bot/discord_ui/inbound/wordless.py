"""Recognises a message that is only emoji, a sticker or a GIF."""

import discord
import regex

# Digits, # and * count as emoji in Unicode, so only pictographs and flags are listed. A keycap such as 2️⃣ is a number.
_EMOJI = regex.compile(
    r"<a?:\w+:\d+>|[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\u200d\ufe0f\U000e0020-\U000e007f]"
)
# A link's preview can come after its message, so the sites of Discord's GIF picker are also known by their addresses.
_GIF_ADDRESS = regex.compile(
    r"https?://(?:(?:[\w-]+\.)*(?:tenor|giphy|klipy)\.com/\S+|[^\s?]+\.gifv?(?:\?\S*)?)", regex.IGNORECASE
)


def is_wordless(message: discord.Message) -> bool:
    if message.poll or message.message_snapshots:
        return False
    if any(file.content_type != "image/gif" for file in message.attachments):
        return False
    gifs = {embed.url for embed in message.embeds if embed.type == "gifv"}
    pieces = message.content.split()
    has_words = any(_EMOJI.sub("", piece) and not (piece in gifs or _GIF_ADDRESS.fullmatch(piece)) for piece in pieces)
    return not has_words and bool(pieces or message.stickers or message.attachments)
