"""Proofs about the framing of a wire protocol. After the Kani harnesses of leynos/mxd.

BUG: "mask" clears a bit where it should flip it, "empty-frame" accepts a first frame that makes no
progress, and "long-piece" splits a payload into fragments that are one byte too long.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import smtmc
from smtmc import U8, U16, U32

BUG = smtmc.parameter("BUG", "none", ["none", "mask", "empty-frame", "long-piece"])
MAX_TOTAL, MAX_DATA, READER_LIMIT = 1 << 20, 1 << 15, 64


@dataclass(frozen=True)
class Header:
    flags: U8
    is_reply: U8
    type: U16
    id: U32
    error: U32
    total: U32
    data: U32


@dataclass(frozen=True)
class Field:
    is_text: bool
    content: Annotated[bytes, 4]


def scramble_bytes(data: bytes) -> bytes:
    return bytes((byte ^ 0xFF) & (0x7F if BUG == "mask" else 0xFF) for byte in data)


def scramble_text(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    return tuple(
        replace(field, content=scramble_bytes(field.content)) if field.is_text else field for field in fields
    )


def validate_first_frame(header: Header, max_total: int, max_data: int | None) -> str | None:
    if header.flags:
        return "unknown flags"
    if header.total > max_total or (max_data is not None and header.data > max_data):
        return "too large"
    if header.data > header.total:
        return "more data than the total"
    if header.total and not header.data and BUG != "empty-frame":
        return "no data"
    return None


def is_continuation(first: Header, header: Header, remaining: int) -> bool:
    return replace(header, data=first.data) == first and header.data in range(1, remaining + 1)


def split_payload(length: int) -> list[tuple[int, int]]:
    """Return the offset and size of each fragment of a payload of `length` bytes."""
    chunks, offset = [], 0
    while offset < length:
        size = min(length - offset, MAX_DATA + (BUG == "long-piece"))
        chunks.append((offset, size))
        offset += size
    return chunks


def build_reply(request: Header, error: int, length: int) -> Header:
    return replace(request, flags=0, is_reply=1, error=error, total=length, data=length)


def should_send_login_extras(sub_version: int, login_version: int) -> bool:
    match sub_version:
        case 2:
            return False
        case _:
            return login_version > 150


@smtmc.proof
def xor_round_trip(data: Annotated[bytes, 32]) -> None:
    assert scramble_bytes(scramble_bytes(data)) == data


@smtmc.proof
def only_text_is_scrambled(text: Annotated[bytes, 4], number: Annotated[bytes, 4]) -> None:
    fields = Field(True, text), Field(False, number)
    assert scramble_text(fields)[1].content == number
    assert scramble_text(scramble_text(fields)) == fields


@smtmc.proof
def header_validation(header: Header) -> None:
    is_framed = header.flags == 0 and header.data <= header.total and (header.data > 0 or header.total == 0)
    is_valid = is_framed and header.total <= 1_048_576 and header.data <= 32_768
    assert (validate_first_frame(header, MAX_TOTAL, MAX_DATA) is None) == is_valid
    assert (validate_first_frame(header, READER_LIMIT, None) is None) == (is_framed and header.total <= 64)


@smtmc.proof
def continuation(first: Header, header: Header, remaining: Annotated[int, range(READER_LIMIT + 1)]) -> None:
    def get_fixed_fields(frame: Header) -> tuple[int, ...]:
        return frame.flags, frame.is_reply, frame.type, frame.id, frame.error, frame.total

    is_valid = get_fixed_fields(header) == get_fixed_fields(first) and 0 < header.data <= remaining
    assert is_continuation(first, header, remaining) == is_valid


@smtmc.proof(unwind=2)
def fragments(length: U16) -> None:
    chunks = split_payload(length)
    assert all(0 < size <= 32_768 and offset + size <= length for offset, size in chunks)
    assert sum(size for _, size in chunks) == length
    assert (not chunks) == (length == 0)


@smtmc.proof
def reply_header(request: Header, error: U32, length: U32) -> None:
    assert build_reply(request, error, length) == Header(
        0, 1, request.type, request.id, error, length, length
    )


@smtmc.proof
def login_extras(sub_version: U16, login_version: U16) -> None:
    assert should_send_login_extras(sub_version, login_version) == (sub_version != 2 and login_version >= 151)
