"""The decoder survives whatever a child writes to its pipe."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchcell.processes.log import KEPT_BYTES, Log
from benchcell_child.contract import messages
from benchcell_child.contract.channel import MAX_MESSAGE_BYTES, Decoder, ProtocolError, encode
from benchcell_child.contract.codec import Message
from benchcell_child.contract.workload import Fuser, Tree, Workload

VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
MESSAGES = st.one_of(
    st.builds(
        messages.Finished, st.just({}), evidence=st.dictionaries(st.text(), VALUES, max_size=2)
    ),
    st.builds(
        messages.Assign,
        fuser=st.just(Fuser("a", "jit")),
        workload=st.just(Workload("m", {"n": [1]}, files={"a": "b"})),
        tree=st.none() | st.builds(Tree),
    ),
    st.builds(messages.Failed),
    st.builds(messages.Prepared, facts=st.builds(messages.ModelFacts)),
    st.just(messages.Turn({messages.Quantity.TIME: 0.5}, 1.0, 2.0, messages.Calls(2, 1.0))),
)


@given(st.lists(MESSAGES, max_size=4), st.integers(1, 40))
def test_messages_survive_being_cut_anywhere(sent, size):
    data, decoder = b"".join(map(encode, sent)), Decoder()
    pieces = [data[i : i + size] for i in range(0, len(data), size)]
    assert [message for piece in pieces for message in decoder.feed(piece)] == sent
    assert not decoder.mid_message


@given(st.binary() | MESSAGES.map(encode), st.binary())
def test_any_bytes_give_messages_or_a_protocol_error(start, rest):
    with contextlib.suppress(ProtocolError):
        assert all(isinstance(m, Message) for m in Decoder().feed(start + rest + b"\n"))


@pytest.mark.parametrize(
    "line",
    [
        b"[]",
        b'{"type": 1}',
        b'{"type": "a", "x": NaN}',
        b"[" * 10**5,
        b'{"type": "Turn"}',
        b'{"type": "MemoryUsed", "peak_bytes": "1"}',
        b'{"type": "PhaseStarted", "phase": "lunch"}',
        b'{"type": "Fork", "extra": 1}',
    ],
)
def test_json_that_is_not_a_message_is_refused(line):
    with pytest.raises(ProtocolError):
        Decoder().feed(line + b"\n")


def test_an_endless_line_is_refused_at_the_limit():
    decoder = Decoder()
    decoder.feed(b"x" * MAX_MESSAGE_BYTES)
    with pytest.raises(ProtocolError, match="more than 4 MB"):
        decoder.feed(b"x")


def test_a_log_under_the_cap_is_whole():
    log = Log()
    for piece in (b"a" * (KEPT_BYTES - 1), b"bc", b"d" * (KEPT_BYTES - 1)):
        log.write(piece)
    assert log.text() == "a" * (KEPT_BYTES - 1) + "bc" + "d" * (KEPT_BYTES - 1)
