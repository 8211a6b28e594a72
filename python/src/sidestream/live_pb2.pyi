from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Acquisition(_message.Message):
    __slots__ = ["ended", "rank", "stored", "traces", "version"]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    TRACES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ended: str
    rank: LiveRank
    stored: int
    traces: int
    version: int
    def __init__(self, stored: _Optional[int] = ..., traces: _Optional[int] = ..., ended: _Optional[str] = ..., rank: _Optional[_Union[LiveRank, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class LiveRank(_message.Message):
    __slots__ = ["attack_traces", "log2_high", "log2_low", "log2_rank", "profiling_traces"]
    ATTACK_TRACES_FIELD_NUMBER: _ClassVar[int]
    LOG2_HIGH_FIELD_NUMBER: _ClassVar[int]
    LOG2_LOW_FIELD_NUMBER: _ClassVar[int]
    LOG2_RANK_FIELD_NUMBER: _ClassVar[int]
    PROFILING_TRACES_FIELD_NUMBER: _ClassVar[int]
    attack_traces: int
    log2_high: float
    log2_low: float
    log2_rank: float
    profiling_traces: int
    def __init__(self, log2_rank: _Optional[float] = ..., log2_low: _Optional[float] = ..., log2_high: _Optional[float] = ..., profiling_traces: _Optional[int] = ..., attack_traces: _Optional[int] = ...) -> None: ...

class Push(_message.Message):
    __slots__ = ["ciphertexts", "client", "dtype", "first", "groups", "keys", "labels", "masks", "plaintexts", "samples", "traces"]
    CIPHERTEXTS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    PLAINTEXTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TRACES_FIELD_NUMBER: _ClassVar[int]
    ciphertexts: bytes
    client: int
    dtype: str
    first: int
    groups: bytes
    keys: bytes
    labels: bytes
    masks: bytes
    plaintexts: bytes
    samples: int
    traces: int
    def __init__(self, client: _Optional[int] = ..., first: _Optional[int] = ..., traces: _Optional[int] = ..., samples: _Optional[int] = ..., dtype: _Optional[str] = ..., plaintexts: _Optional[bytes] = ..., ciphertexts: _Optional[bytes] = ..., keys: _Optional[bytes] = ..., labels: _Optional[bytes] = ..., masks: _Optional[bytes] = ..., groups: _Optional[bytes] = ...) -> None: ...

class Watch(_message.Message):
    __slots__ = ["client", "leaving", "seen"]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    LEAVING_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    client: int
    leaving: bool
    seen: int
    def __init__(self, client: _Optional[int] = ..., seen: _Optional[int] = ..., leaving: bool = ...) -> None: ...
