"""A topic's description, as rosbags' writers take it. `Bag` numbers and counts them."""

from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag1,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys.msg import normalize_msgtype

_FORMATS = {"ros2msg": MessageDefinitionFormat.MSG, "ros2idl": MessageDefinitionFormat.IDL}


def ros1_connection(topic: str, header: dict[str, str]) -> Connection:
    latching = int(header["latching"]) if header.get("latching") else None
    return Connection(
        id=0,
        topic=_absolute(topic),
        msgtype=normalize_msgtype(header["type"]),
        msgdef=MessageDefinition(MessageDefinitionFormat.MSG, header["message_definition"]),
        digest=header["md5sum"],
        msgcount=0,
        ext=ConnectionExtRosbag1(header.get("callerid"), latching),
        owner=None,
    )


def ros2_connection(
    *,
    topic: str,
    kind: str,
    serialization: str,
    qos: str,
    digest: str,
    encoding: str,
    definition: str,
) -> Connection:
    return Connection(
        id=0,
        topic=_absolute(topic),
        msgtype=kind,
        msgdef=MessageDefinition(_FORMATS.get(encoding, MessageDefinitionFormat.NONE), definition),
        digest=digest,
        msgcount=0,
        ext=ConnectionExtRosbag2(serialization, parse_qos(qos)),
        owner=None,
    )


def _absolute(topic: str) -> str:
    """Recorders keep a name as it was typed, which may be without its leading slash."""
    return "/" + "/".join(filter(None, topic.split("/")))
