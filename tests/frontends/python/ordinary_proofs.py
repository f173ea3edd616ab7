"""Correct code of the kinds that people write. With BUG=True, each proof has a counterexample."""

import bisect
import heapq
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import reduce
from typing import Annotated

import pytest

import smtmc
from smtmc import U8, U16, U32, U64

BUG = smtmc.parameter("BUG", False)
type Small = Annotated[int, range(4)]


class ProtocolError(Exception):
    pass


class TruncatedError(ProtocolError):
    def __init__(self, needed, available):
        super().__init__(f"need {needed} bytes, have {available}")
        self.needed, self.available = needed, available


# Varints


def encode_varint(value):
    if value < 0:
        raise ValueError(f"negative value: {value}")
    out = bytearray()
    while value > (0x80 if BUG else 0x7F):
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def decode_varint(data, offset=0):
    result = shift = 0
    for index, byte in enumerate(data[offset:], offset):
        result |= (byte & 0x7F) << shift
        if not byte & 0x80:
            return result, index + 1
        shift += 7
    raise TruncatedError(len(data) + 1, len(data))


@smtmc.proof
def check_varint_round_trip(value: U32):
    data = encode_varint(value)
    assert decode_varint(data) == (value, len(data))


@smtmc.proof
def check_varint_reports_its_shortage(data: Annotated[bytes, range(5)]):
    try:
        _, end = decode_varint(data)
    except TruncatedError as error:
        assert error.needed == error.available + (2 if BUG else 1)
    else:
        assert 0 < end <= len(data)


@smtmc.proof
def check_zigzag(value: Annotated[int, range(-(2**31), 2**31)]):
    encoded = (value << 1) ^ (value >> (30 if BUG else 31))
    assert 0 <= encoded < 2**32 and (encoded >> 1) ^ -(encoded & 1) == value


@smtmc.proof
def check_varint_size(value: U64):
    size = max(1, (value.bit_length() + 6) // 7)
    assert size == len(encode_varint(value))


# Parsers


class Reader:
    def __init__(self, data):
        self._data, self._offset = data, 0

    @property
    def remaining(self):
        return len(self._data) - self._offset

    def read(self, count):
        if count > self.remaining + BUG:
            raise TruncatedError(count, self.remaining)
        chunk = self._data[self._offset : self._offset + count]
        self._offset += count
        return chunk

    def read_u8(self):
        return self.read(1)[0]

    def read_u16(self):
        (value,) = struct.unpack("!H", self.read(2))
        return value


class Tag(IntEnum):
    PING = 1
    DATA = 2


@dataclass
class Record:
    tag: Tag
    payload: bytes = b""


def parse_records(data):
    reader, records = Reader(data), []
    while reader.remaining > 0:
        raw_tag = reader.read_u8()
        try:
            tag = Tag(raw_tag)
        except ValueError as error:
            raise ProtocolError(f"unknown tag {raw_tag:#04x}") from error
        records.append(Record(tag, reader.read(reader.read_u8())))
    return records


@smtmc.proof(unwind=4)
def check_tlv_parser(data: Annotated[bytes, range(6)]):
    try:
        records = parse_records(data)
    except ProtocolError:
        return
    assert b"".join(bytes([r.tag, len(r.payload)]) + r.payload for r in records) == data


@smtmc.proof
def check_reader_fields(data: Annotated[bytes, range(7)]):
    reader = Reader(data)
    with suppress(ProtocolError):
        values = [reader.read_u16() for _ in range(2)]
        assert values[0] == int.from_bytes(data[:2])
    assert reader.remaining >= 0


HEADER = struct.Struct("<BxhI")


@dataclass(frozen=True)
class Header:
    version: U8
    delta: Annotated[int, range(-32768, 32768)]
    length: U32

    def encode(self):
        return HEADER.pack(self.version, self.delta, self.length)

    @classmethod
    def decode(cls, data):
        try:
            return cls(*(struct.unpack("<BxHI", data) if BUG else HEADER.unpack(data)))
        except struct.error as error:
            raise ValueError(f"bad header {data.hex()}: {error}") from None


@smtmc.proof
def check_header_round_trip(header: Header):
    assert Header.decode(header.encode()) == header


def parse_decimal(text):
    if not text:
        raise ValueError("empty")
    value = 0
    for char in text:
        if not ord("0") <= char <= ord("9") + BUG:
            raise ValueError(f"bad digit {char!r}")
        value = value * 10 + char - ord("0")
    return value


@smtmc.proof
def check_decimal_range(text: Annotated[bytes, range(4)]):
    try:
        value = parse_decimal(text)
    except ValueError:
        return
    assert value < 10 ** len(text)


class LineDecoder:
    def __init__(self):
        self.buffer = bytearray()

    def feed(self, data):
        self.buffer += data
        lines = []
        while (end := self.buffer.find(b"\n")) >= 0:
            lines.append(bytes(self.buffer[:end]))
            del self.buffer[: end + 1]
        if BUG:
            self.buffer.clear()
        return lines


@smtmc.proof(unwind=3)
def check_chunking_is_irrelevant(data: Annotated[bytes, 3], cut: Small):
    decoder = LineDecoder()
    assert decoder.feed(data[:cut]) + decoder.feed(data[cut:]) == LineDecoder().feed(data)


@smtmc.proof
def check_header_line(line: Annotated[bytes, range(6)]):
    name, separator, value = line.partition(b":")
    assert name + separator + value == line and line.startswith(name)
    assert b":" not in (value if BUG else name)


@smtmc.proof
def check_brackets(text: Annotated[bytes, range(5)]):
    pairs, stack = {ord(")"): ord("("), ord("]"): ord("[")}, []
    try:
        for char in text:
            if char in pairs.values():
                stack.append(char)
            elif char in pairs and stack.pop() != pairs[char] and not BUG:
                return
    except IndexError:
        return
    assert stack or text.count(ord("(")) == text.count(ord(")"))


CALCULATOR_ERRORS = (IndexError,) if BUG else (IndexError, ZeroDivisionError)


def evaluate_postfix(tokens):
    stack = []
    try:
        for token in tokens:
            if token < 2:
                stack.append(token)
            else:
                right, left = stack.pop(), stack.pop()
                stack.append(left + right if token == 2 else left // right)
        (result,) = stack
    except CALCULATOR_ERRORS:
        raise ValueError("bad expression") from None
    return result


@smtmc.proof
def check_calculator_raises_only_value_error(tokens: Annotated[list[Small], range(5)]):
    with suppress(ValueError):
        evaluate_postfix(tokens)


def iterate_frames(data):
    offset = 0
    while offset < len(data):
        end = offset + 1 + data[offset]
        if end > len(data) + BUG:
            raise TruncatedError(end, len(data))
        yield data[offset + 1 : end]
        offset = end


@smtmc.proof(unwind=4)
def check_frames_cover_the_input(data: Annotated[bytes, range(5)]):
    with suppress(TruncatedError):
        assert sum(len(frame) + 1 for frame in iterate_frames(data)) == len(data)


class BitWriter:
    def __init__(self):
        self.__bits = self.__count = 0

    def write(self, value, width):
        if value >> width + BUG:
            raise ValueError(f"{value} needs more than {width} bits")
        self.__bits, self.__count = self.__bits << width | value, self.__count + width


@smtmc.proof
def check_wide_field_is_rejected(value: Annotated[int, range(16, 256)]):
    with pytest.raises(ValueError):
        BitWriter().write(value, 4)


# Codecs


def escape_frame(payload):
    out = bytearray([0xC0])
    for byte in payload:
        if byte == 0xC0:
            out += b"\xdb\xdc"
        elif byte == 0xDB and not BUG:
            out.extend(b"\xdb\xdd")
        else:
            out.append(byte)
    return bytes(out)


def unescape_frame(frame):
    out, is_escaped = bytearray(), False
    for byte in frame[1:]:
        if is_escaped:
            try:
                out.append({0xDC: 0xC0, 0xDD: 0xDB}[byte])
            except KeyError:
                raise ProtocolError("bad escape") from None
            is_escaped = False
        elif byte == 0xDB:
            is_escaped = True
        else:
            out.append(byte)
    return bytes(out)


@smtmc.proof
def check_slip_round_trip(payload: Annotated[bytes, range(4)]):
    assert unescape_frame(escape_frame(payload)) == payload


@smtmc.proof
def check_run_length_round_trip(items: Annotated[list[Small], range(5)]):
    runs = []
    for item in items:
        if runs and runs[-1][0] == item:
            runs[-1][1] += 1
        else:
            runs.append([item, 1 + (BUG and len(runs) == 2)])
    assert [item for item, count in runs for _ in range(count)] == items


@smtmc.proof
def check_padding(data: Annotated[bytes, range(7)]):
    count = 4 - len(data) % 4
    padded = data + bytes([count]) * (count % 4 if BUG else count)
    assert len(padded) % 4 == 0 and padded[: -padded[-1]] == data


HEX_DIGITS = b"0123456789abcdef"


@smtmc.proof
def check_hex_round_trip(data: Annotated[bytes, range(4)]):
    text = b"".join(bytes([HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & (7 if BUG else 15)]]) for byte in data)
    pairs = zip(text[::2], text[1::2], strict=True)
    assert bytes(HEX_DIGITS.index(high) * 16 + HEX_DIGITS.index(low) for high, low in pairs) == data


@smtmc.proof
def check_delta_round_trip(values: Annotated[list[U8], range(1, 5)]):
    original = values.copy()
    for index in range(len(values) - 1, BUG, -1):
        values[index] -= values[index - 1]
    for index in range(1, len(values)):
        values[index] += values[index - 1]
    assert values == original


@smtmc.proof
def check_length_backpatch(body: Annotated[bytearray, range(4)]):
    frame = bytearray(2) + body
    frame[0:2] = (len(frame) if BUG else len(body)).to_bytes(2, "little")
    assert struct.unpack_from("<H", frame)[0] == len(frame) - 2


# Checksums


def compute_internet_checksum(data):
    if len(data) % 2:
        data += b"\0"
    total = sum(int.from_bytes(data[index : index + 2], "big") for index in range(0, len(data), 2))
    for _ in range(1 if BUG else 2):
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF


@smtmc.proof
def check_internet_checksum_fits(data: Annotated[bytes, range(7)]):
    struct.pack("!H", compute_internet_checksum(data))


class Crc8:
    POLYNOMIAL = 0x00 if BUG else 0x07

    def __init__(self):
        self.value = 0

    def update(self, data):
        for byte in data:
            self.value ^= byte
            for _ in range(8):
                self.value = (self.value << 1 ^ (self.POLYNOMIAL if self.value & 0x80 else 0)) & 0xFF
        return self


@smtmc.proof
def check_crc_detects_a_bit_flip(data: Annotated[bytes, 2], bit: Annotated[int, range(16)]):
    corrupted = bytearray(data)
    corrupted[bit // 8] ^= 1 << bit % 8
    assert Crc8().update(data).value != Crc8().update(corrupted).value


@smtmc.proof
def check_parity(data: Annotated[list[U8], range(4)]):
    folded = reduce(lambda total, byte: total | byte if BUG else total ^ byte, data, 0)
    assert folded.bit_count() % 2 == sum(byte.bit_count() for byte in data) % 2


# Containers


class RingBuffer:
    def __init__(self, capacity):
        self._slots = [None] * capacity
        self._head = self._size = 0

    def __len__(self):
        return self._size

    def __iter__(self):
        return (self._slots[(self._head + index) % len(self._slots)] for index in range(self._size))

    def push(self, item):
        if len(self) == len(self._slots):
            raise OverflowError("full")
        self._slots[(self._head + self._size) % len(self._slots)] = item
        self._size += 1

    def pop(self):
        if not self:
            raise IndexError("empty")
        item, self._slots[self._head] = self._slots[self._head], None
        self._head = (self._head + 1) % (len(self._slots) + BUG)
        self._size -= 1
        return item


@smtmc.proof
def check_ring_buffer_matches_a_deque(operations: Annotated[list[U8 | None], range(6)]):
    ring, expected = RingBuffer(2), deque()
    for operation in operations:
        try:
            if operation is None:
                assert ring.pop() == expected.popleft()
            else:
                ring.push(operation)
                expected.append(operation)
        except OverflowError:
            assert len(expected) == 2
        except IndexError:
            assert not expected
    assert list(ring) == list(expected)


class LruCache:
    def __init__(self, capacity):
        self.capacity, self.entries = capacity, OrderedDict()

    def get(self, key):
        if key not in self.entries:
            return None
        self.entries.move_to_end(key)
        return self.entries[key]

    def put(self, key, value):
        self.entries[key] = value
        if not BUG:
            self.entries.move_to_end(key)
        if len(self.entries) > self.capacity:
            self.entries.popitem(last=False)


@smtmc.proof
def check_lru_keeps_recent_keys(keys: Annotated[list[Small], range(2, 6)]):
    cache = LruCache(2)
    for index, key in enumerate(keys):
        cache.put(key, index)
    assert cache.get(keys[-1]) == len(keys) - 1 and cache.get(keys[-2]) is not None


@dataclass
class DictCache:
    capacity: int
    entries: dict[int, int] = field(default_factory=dict)
    evictions: int = 0

    def put(self, key, value):
        self.entries.pop(key, None)
        if len(self.entries) >= self.capacity + BUG:
            del self.entries[next(iter(self.entries))]
            self.evictions += 1
        self.entries[key] = value


@smtmc.proof
def check_dict_cache_is_bounded(writes: Annotated[list[tuple[U16, U8]], range(5)]):
    cache = DictCache(capacity=2)
    for key, value in writes:
        cache.put(key, value)
        assert cache.entries[key] == value and len(cache.entries) <= 2


class Node:
    __slots__ = ("next", "value")

    def __init__(self, value, next=None):
        self.value, self.next = value, next


@smtmc.proof(unwind=4)
def check_linked_list_reversal(values: Annotated[list[U8], range(4)]):
    head = None
    for value in values:
        head = Node(value, head)
    previous = None
    while head is not None:
        if BUG:
            head, head.next, previous = head.next, previous, head
        else:
            head.next, previous, head = previous, head, head.next
    result = []
    while previous:
        result.append(previous.value)
        previous = previous.next
    assert result == values


@smtmc.proof
def check_hash_table(keys: Annotated[tuple[U8, ...], 3]):
    buckets = [[]] * 2 if BUG else [[] for _ in range(2)]
    for key in keys:
        buckets[key % 2].append(key)
    assert sum(len(bucket) for bucket in buckets) == len(keys)


@smtmc.proof
def check_heap_sort(values: Annotated[list[Small], range(5)]):
    heap = []
    for value in values:
        heap.append(value) if BUG else heapq.heappush(heap, value)
    assert [heapq.heappop(heap) for _ in values] == sorted(values)


@smtmc.proof
def check_sorted_insertion(values: Annotated[list[U8], range(4)], value: U8):
    values.sort(reverse=BUG)
    bisect.insort(values, value)
    assert all(values[index] <= values[index + 1] for index in range(len(values) - 1))


@smtmc.proof
def check_grouping(values: Annotated[list[U8], range(4)]):
    groups = defaultdict(list)
    for value in values:
        groups[value % 3].append(value)
    sizes = {key: len(group) + (BUG and key == 2) for key, group in groups.items()}
    assert sizes == dict(Counter(value % 3 for value in values))


@smtmc.proof
def check_interval_merge(intervals: Annotated[list[tuple[Small, Small]], range(4)], point: Small):
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = end if BUG else max(merged[-1][1], end)
        else:
            merged.append([start, end])
    assert any(a <= point < b for a, b in merged) == any(a <= point < b for a, b in intervals)


# Rate limiters and other stateful objects


@dataclass
class TokenBucket:
    capacity: int
    rate: int
    last_time: int = 0
    tokens: int = field(init=False)

    def __post_init__(self):
        self.tokens = self.capacity

    def allow(self, now):
        self.tokens = min(self.capacity, self.tokens + (now - self.last_time) * self.rate)
        if not BUG:
            self.last_time = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True


@smtmc.proof
def check_token_bucket(times: Annotated[list[Annotated[int, range(8)]], range(1, 5)]):
    times.sort()
    bucket = TokenBucket(capacity=2, rate=1)
    assert sum(bucket.allow(now) for now in times) <= 2 + times[-1] - times[0]


class SlidingWindow:
    def __init__(self, limit, window):
        self.limit, self.window, self.times = limit, window, deque()

    def allow(self, now):
        while self.times and self.times[0] <= now - self.window + BUG:
            self.times.popleft()
        if len(self.times) >= self.limit:
            return False
        self.times.append(now)
        return True


@smtmc.proof(unwind=3)
def check_sliding_window(gaps: Annotated[tuple[Small, ...], 4]):
    limiter, now, accepted = SlidingWindow(limit=2, window=3), 0, []
    for gap in gaps:
        now += gap
        if limiter.allow(now):
            accepted.append(now)
    assert all(later - earlier >= 3 for earlier, later in zip(accepted, accepted[2:], strict=False))


@smtmc.proof
def check_backoff(attempt: Annotated[int, range(40)], base: Annotated[int, range(1, 9)]):
    delay = min(base * 2**attempt, 1000)
    assert base + BUG <= delay <= 1000


class Phase(Enum):
    CLOSED = auto()
    OPEN = auto()


class Breaker:
    def __init__(self):
        self.phase, self.failures, self.in_flight = Phase.CLOSED, 0, 0

    def call(self, function):
        if self.phase is Phase.OPEN:
            raise ConnectionError(f"breaker is {self.phase.name} after {self.failures} failures")
        self.in_flight += 1
        try:
            result = function()
        except ArithmeticError:
            self.failures += 1
            self.phase = Phase.OPEN if self.failures == 2 else self.phase
            raise
        else:
            self.in_flight -= BUG
            return result
        finally:
            self.in_flight -= 1


@smtmc.proof
def check_circuit_breaker(divisors: Annotated[list[Small], range(5)]):
    breaker = Breaker()
    for divisor in divisors:
        try:
            breaker.call(lambda divisor=divisor: 6 // divisor)
        except ZeroDivisionError, ConnectionError:
            continue
    assert breaker.in_flight == 0 and breaker.failures == min(2, divisors.count(0))


@dataclass
class Account:
    balance: int

    def withdraw(self, amount):
        if amount > self.balance:
            raise ValueError(f"cannot withdraw {amount} from {self.balance}")
        self.balance -= amount


@smtmc.proof
def check_transfer_with_aliasing(first: U8, second: U8, amount: U8, is_self_transfer: bool):
    source, other = Account(first), Account(second)
    target = source if is_self_transfer else other
    with suppress(ValueError):
        old_balance = target.balance
        source.withdraw(amount)
        target.balance = (old_balance if BUG else target.balance) + amount
    assert source.balance + other.balance == first + second
