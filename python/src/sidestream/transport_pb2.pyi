from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Empty(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Envelope(_message.Message):
    __slots__ = ["error", "error_kind", "id", "kind", "message", "method", "protocol"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CALL: Envelope.Kind
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ERROR_KIND_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PROBE: Envelope.Kind
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    REPLY: Envelope.Kind
    UNKNOWN: Envelope.Kind
    WORKING: Envelope.Kind
    error: str
    error_kind: int
    id: int
    kind: Envelope.Kind
    message: bytes
    method: str
    protocol: int
    def __init__(self, protocol: _Optional[int] = ..., kind: _Optional[_Union[Envelope.Kind, str]] = ..., id: _Optional[int] = ..., method: _Optional[str] = ..., message: _Optional[bytes] = ..., error_kind: _Optional[int] = ..., error: _Optional[str] = ...) -> None: ...
