"""What a chat channel posts to a bot."""

import secrets


def message(text, user="ana", chat="chat-1", **fields):
    """With `expectReplies` the reply comes in the HTTP answer, and the bot never contacts `serviceUrl`."""
    return {
        "type": "message",
        "id": secrets.token_hex(4),
        "channelId": "emulator",
        "serviceUrl": "http://127.0.0.1",
        "deliveryMode": "expectReplies",
        "conversation": {"id": chat},
        "from": {"id": user},
        "recipient": {"id": "bot"},
        "text": text,
        **fields,
    }
