"""What the title of a table's column says of it."""

import re
import unicodedata

_LABEL = re.compile(
    r"(class ?)?labels?|class(es)?|target|category"
    r"|(class|label|target|category|activity|gesture) ?(id|name|label)"
)
_TIME = re.compile(
    r"(.* )?(time ?stamps?|date ?time|date|datum|zeitstempel)( .*)?"
    r"|((unix|epoch|utc|gps|host|device|system|local|log|logging|sample|elapsed|rel|abs) ?)?"
    r"(time|zeit|temps|tiempo|时间|時間)"
    r"( ?(in )?([mnuμ]?s(ecs?)?|(milli|micro|nano)?seconds|millis|min|h|utc|unix|elapsed|index))?"
    r"|(seconds |ms )?elapsed( .*)?|epoch( .*)?|millis|micros|uptime( .*)?"
)
_IDENTITY = re.compile(
    r"(.* )?(id|uuid)|(row |sample |frame )?(index|idx)|unnamed.*|level 0|#"
    r"|(row|sample|frame|packet|record|line|seq|sequence|serial) ?(id|no|nr|num|number|#)"
    r"|row|subject|user|participant|session"
)
# T is as often a temperature, N a count of turns, and a rise time a feature.
_PERHAPS_COUNTER = re.compile(
    r"(ts?|time|id|index)( .*)?|.*(time|index|counter)|[ikn]|no|nr|num|number|count|cnt"
    r"|(sample|frame|step|tick|packet|record|trial|cycle|second|sec|millisecond|microsecond)s?"
    r"|[mnuμ]?s|clock|seq|sequence|stamp"
)
_FLAG = re.compile(
    r"(is )?(valid|ok|good|active|enabled)|(.* )?(flags?|status|quality|crc|checksum)"
)
_INPUT = re.compile(r"(.* )?(input|feature)")
_IGNORED = re.compile(r"(.* )?(ignored?|unused)")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%²^].*|-+|(?i:units?|deg ?[cf]?|degrees|rad|[mk]?dps|rpm|pp[mb]|lux|lx"
    r"|counts?|raw|lsb|[mu]?secs?|seconds|min|gauss|none|n\.?a\.?|a\.?u\.?|hh:mm.*|yyyy.*)"
    r"|[numµμchkM]?(s|g|m|V|A|W|T|G|N|Pa|Hz|bar|Nm|Ohm|Ω)|dB\w*|[CKFh]"
)


def key(title: str) -> str:
    """Titles with one key name one column, as `Acc X`, `accX` and `acc_x` do."""
    plain = unicodedata.normalize("NFKC", title).casefold()
    return re.sub(r"[\s_()\[\]]|-(?=\w)|\.(?!\d)", "", plain)


def is_label(title: str) -> bool:
    return _matches(_LABEL, title)


def is_time(title: str) -> bool:
    return _matches(_TIME, title)


def is_identity(title: str) -> bool:
    """Says whether it names an id or an index."""
    return _matches(_IDENTITY, title)


def may_be_counter(title: str) -> bool:
    """Says whether both features and times or indices go by this name."""
    return _matches(_PERHAPS_COUNTER, title)


def is_flag(title: str) -> bool:
    return _matches(_FLAG, title)


def is_input(title: str) -> bool:
    """Says whether the user has marked the column as one that the model takes."""
    return _matches(_INPUT, title)


def is_ignored(title: str) -> bool:
    """Says whether the user has marked the column as one to leave out."""
    return _matches(_IGNORED, title)


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell)) and not re.match(r"\w+ ?[(\[]", cell)


def _matches(pattern: re.Pattern[str], title: str) -> bool:
    """The pattern sees the title's words in lower case, without a unit in brackets."""
    bare = re.sub(r"[(\[].*", "", unicodedata.normalize("NFKC", title))
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare))
    return bool(pattern.fullmatch(" ".join(words).casefold()))
