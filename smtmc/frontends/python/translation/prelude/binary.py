"""Conversions between integers and bytes, the methods of bytes, and the functions of `struct`."""

import re
import struct
import sys
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from smtmc.frontends.python.translation.prelude.intrinsics import refuse

type ByteOrder = Literal["big", "little"]


def _check_byte_order(byteorder: str) -> None:
    if byteorder not in ("big", "little"):
        raise ValueError


def from_bytes(data: bytes, byteorder: str = "big", *, signed: bool = False) -> int:
    _check_byte_order(byteorder)
    number, digits = 0, bytes(data) if byteorder == "big" else bytes(reversed(bytes(data)))
    for byte in digits:
        number = number * 256 + byte
    return number - (1 << 8 * len(digits)) if signed and digits and digits[0] > 127 else number


def to_bytes(number: int, length: int = 1, byteorder: str = "big", *, signed: bool = False) -> bytes:
    _check_byte_order(byteorder)
    if length < 0:
        raise ValueError
    modulus = 1 << 8 * length
    if not (-modulus <= 2 * number < modulus if signed else 0 <= number < modulus):
        raise OverflowError
    little = bytes(number >> 8 * position & 255 for position in range(length))
    return bytes(reversed(little)) if byteorder == "big" else little


def _require_binary(value: Any) -> Any:
    if not isinstance(value, bytes | bytearray):
        if value is None or isinstance(value, int | str | tuple | list):
            raise TypeError
        refuse("a value that may support the buffer protocol")
    return value


def join(separator: Any, parts: Iterable[Any], /) -> Any:
    result, is_first = separator[:0], True
    for part in tuple(parts):
        result, is_first = (result if is_first else result + separator) + _require_binary(part), False
    return result


def startswith(data: Any, prefix: Any, /) -> Any:
    return data[: len(prefix)] == prefix


def endswith(data: Any, suffix: Any, /) -> Any:
    return len(suffix) <= len(data) and data[len(data) - len(suffix) :] == suffix


def find(data: Any, target: Any, start: int = 0, /) -> int:
    pattern = bytes([target]) if isinstance(target, int) else target
    first = max(0, start + len(data)) if start < 0 else start
    for offset in range(len(data) - len(pattern) + 1):
        if offset >= first and all(data[offset + index] == byte for index, byte in enumerate(pattern)):
            return offset
    return -1


def index(data: Any, target: Any, start: int = 0, /) -> int:
    if (offset := find(data, target, start)) < 0:
        raise ValueError
    return offset


def contains(data: Any, target: Any) -> bool:
    return find(data, target) >= 0


def count(data: Any, byte: int, /) -> int:
    return tuple(data).count(bytes([byte])[0])


def partition(data: bytes, separator: bytes, /) -> tuple[bytes, bytes, bytes]:
    if not separator:
        raise ValueError
    offset = find(data, separator)
    return (data, b"", b"") if offset < 0 else (data[:offset], separator, data[offset + len(separator) :])


class Field(NamedTuple):
    code: str
    offset: int
    size: int


def parse_format(layout: str | bytes) -> tuple[ByteOrder, int, tuple[Field, ...]]:
    """Return the byte order, the size and the fields of a `struct` format. CPython evaluates this."""
    size, text = struct.calcsize(layout), layout if isinstance(layout, str) else layout.decode()
    prefix = text[:1] if text[:1] in "@=<>!" else ""
    byteorder = {"<": "little", ">": "big", "!": "big"}.get(prefix, sys.byteorder)
    fields = []
    for item in re.finditer(r"(\d*)([^\d\s])", text[len(prefix) :]):
        repetitions, code = item.groups()
        end = struct.calcsize(text[: len(prefix) + item.end()])
        field_size = struct.calcsize(prefix + (item[0] if code == "s" else code))
        field_count = {"s": 1, "x": 0}.get(code, int(repetitions or 1))
        fields += [Field(code, end - index * field_size, field_size) for index in range(field_count, 0, -1)]
    return byteorder, size, tuple(fields)  # type: ignore[return-value]


def _pack_field(field: Field, value: Any, byteorder: ByteOrder) -> bytes:
    if field.code == "?":
        return bytes([bool(value)])
    if field.code in "cs":
        if not isinstance(value, bytes | bytearray) or (field.code == "c" and len(value) != 1):
            raise struct.error
        return bytes(value[index] if index < len(value) else 0 for index in range(field.size))
    if field.code not in "bBhHiIlLqQnN":
        refuse("a floating-point, pointer or Pascal string field in a struct format")
    if value is None or isinstance(value, str | bytes | tuple):
        raise struct.error
    number, is_signed = int(value), field.code.islower()
    minimum = -(1 << 8 * field.size - 1) if is_signed else 0
    if not isinstance(value, int) or not minimum <= number < minimum + (1 << 8 * field.size):
        raise struct.error
    return to_bytes(number, field.size, byteorder, signed=is_signed)


def pack(layout: str, /, *values: Any) -> bytes:
    byteorder, size, fields = parse_format(layout)
    if len(values) != len(fields):
        raise struct.error
    data = b""
    for field, value in zip(fields, values, strict=True):
        data += bytes(field.offset - len(data)) + _pack_field(field, value, byteorder)
    return data + bytes(size - len(data))


def _unpack_field(field: Field, data: Any, start: int, byteorder: ByteOrder) -> Any:
    digits = bytes(data[start + field.offset + index] for index in range(field.size))
    if field.code in "cs":
        return digits
    if field.code not in "?bBhHiIlLqQnN":
        refuse("a floating-point, pointer or Pascal string field in a struct format")
    number = from_bytes(digits, byteorder, signed=field.code.islower())
    return bool(number) if field.code == "?" else number


def _locate_fields(data: Any, offset: int, size: int) -> int:
    """Return the non-negative equivalent of `offset`, at which `data` must have `size` bytes."""
    if not -sys.maxsize - 1 <= offset <= sys.maxsize:
        raise OverflowError
    start = offset + len(data) if offset < 0 else offset
    if not 0 <= start <= len(data) - size:
        raise struct.error
    return start


def unpack_from(layout: str, /, buffer: Any, offset: int = 0) -> tuple[Any, ...]:
    byteorder, size, fields = parse_format(layout)
    start = _locate_fields(_require_binary(buffer), offset, size)
    return tuple(_unpack_field(field, buffer, start, byteorder) for field in fields)


def unpack(layout: str, buffer: Any, /) -> tuple[Any, ...]:
    if parse_format(layout)[1] != len(_require_binary(buffer)):
        raise struct.error
    return unpack_from(layout, buffer)
