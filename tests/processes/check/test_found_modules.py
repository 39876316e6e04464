"""Wherever a function keeps its module, mode `eval` finds it."""

import re

import pytest

MODELS = """
import collections, functools, torch

class Strict(torch.nn.Linear):
    def forward(self, x):
        assert not self.training and self.weight.dtype == torch.float64
        return super().forward(x)

class Slotted:
    __slots__ = ("net",)
    def __call__(self, x):
        return self.net(x)

class UsesAGlobal:
    def run(self, x):
        return NET(x)

NET = Strict(4, 4)

def holder(place):
    net, slotted = Strict(4, 4), Slotted()
    slotted.net = net
    ordered, queue = collections.OrderedDict(a=net), collections.deque([net])
    pair = collections.namedtuple("Pair", "net size")(net, 4)
    behind = [{f"word{i}": (i,) for i in range(30_000)}, [[net]]]
    return {
        "default": lambda x, net=net: net(x),
        "keyword": lambda x, *, net=net: net(x),
        "ordered": lambda x: ordered["a"](x),
        "deque": lambda x: queue[0](x),
        "named": lambda x: pair.net(x),
        "slots": slotted,
        "generator": lambda x: sum(NET(x) for _ in range(2)),
        "method": UsesAGlobal().run,
        "partial": functools.partial(lambda net, x: net(x), net),
        "vocabulary": lambda x: behind[1][0][0](x),
    }[place], torch.randn(2, 4)
"""
PLACES = re.findall(r'^ +"(\w+)": ', MODELS, re.MULTILINE)


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("held.py", MODELS)
    benchmark = {"model": "held.py:holder", "shapes": {"place": PLACES}, "check": False}
    return shared_project.run({"fusers": "eager", "dtypes": "float64", "benchmarks": benchmark})


@pytest.mark.parametrize("place", PLACES)
def test_the_module_is_put_in_eval_mode_and_cast(run, place):
    record = run[f"holder/place={place}/eager/dtype=float64"]
    assert (record["status"], record["reason"]) == ("ok", None)
