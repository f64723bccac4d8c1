"""Turn any recorded value into ATIF content, which is text, or parts of text, images and audio."""

import mimetypes
from typing import Any

from cleveragents.domain.json_values import as_text
from cleveragents.domain.messages import text_of

_MEDIA_TYPES = {
    "image": [f"image/{kind}" for kind in ("jpeg", "png", "gif", "webp")],
    "audio": [f"audio/{kind}" for kind in ("wav", "mpeg", "mp4", "aac", "ogg", "flac", "webm", "aiff")],
}
_AUDIO_ALIASES = {
    "audio/mp3": "audio/mpeg",
    "audio/mpga": "audio/mpeg",
    "audio/x-mpeg": "audio/mpeg",
    "audio/x-wav": "audio/wav",
    "audio/wave": "audio/wav",
    "audio/vnd.wave": "audio/wav",
    "audio/x-m4a": "audio/mp4",
    "audio/m4a": "audio/mp4",
    "audio/x-aac": "audio/aac",
    "audio/x-flac": "audio/flac",
    "audio/x-aiff": "audio/aiff",
}


def as_content(value: Any) -> str | list[dict[str, Any]]:
    """Data that ATIF has no form for becomes its JSON text."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        parts = [_known_part(item) for item in value]
        if any(parts):
            return [part or {"type": "text", "text": as_text(item)} for part, item in zip(parts, value, strict=True)]
    return as_text(value)


def _known_part(part: Any) -> dict[str, Any] | None:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str()}:
            return {"type": "text", "text": text_of(part)}
        case {
            "type": "image" | "audio" as kind,
            "source": {"media_type": str(media), "path": str(path)} as source,
        }:
            return _media(kind, _AUDIO_ALIASES.get(media, media), path, source.get("duration_sec"))
        case {"image_url": {"url": str(url)} | str(url)}:
            return _media("image", mimetypes.guess_type(url)[0], url)
    return None


def _media(kind: str, media_type: str | None, path: str, duration: Any = None) -> dict[str, Any] | None:
    if media_type not in _MEDIA_TYPES[kind]:
        return None
    timed = kind == "audio" and isinstance(duration, int | float) and duration >= 0
    source = {"media_type": media_type, "path": path, **({"duration_sec": duration} if timed else {})}
    return {"type": kind, "source": source}
