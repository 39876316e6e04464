"""Libraries are imported ahead only while the user's code has done nothing but declare names."""

import pytest

from benchcell_child.import_log.declarations import has_only_declared


def judge(tmp_path, source, imported=""):
    """Runs a module in which `probe.value` stands for an import, and returns the verdict."""
    path, other, verdicts = tmp_path / "net.py", tmp_path / "other.py", []
    path.write_text(source)
    other.write_text(imported)

    class Probe:
        @property
        def value(self):
            files = [str(path), str(other)]
            verdicts.append(has_only_declared(files, lambda f: f.f_code.co_filename == str(path)))

    namespace = {"probe": Probe(), "settings": {}, "__name__": "net"}
    exec(compile(source, str(path), "exec"), namespace)
    namespace.get("net", dict)()
    (verdict,) = verdicts
    return verdict


@pytest.mark.parametrize(
    "source",
    [
        "import os\nSIZE: int = 2 * 4\nprobe.value\nprint()",
        "try:\n    import absent\nexcept ImportError:\n    absent = None\nprobe.value",
        "class Block(dict):\n    def f(self):\n        print()\nprobe.value",
        "def net():\n    probe.value\n    print()\nif __name__ == '__main__':\n    print()",
    ],
)
def test_declarations_change_nothing(tmp_path, source):
    assert judge(tmp_path, source)


@pytest.mark.parametrize(
    "source",
    [
        "print()\nprobe.value",
        "print(); probe.value",
        "settings['fast'] = True\nprobe.value",
        "probe.flag = True\nprobe.value",
        "def f(x=print()):\n    pass\nprobe.value",
        "@id\ndef f():\n    pass\nprobe.value",
        "class Block:\n    size = len('')\nprobe.value",
        "def net():\n    print()\n    probe.value",
        "def net():\n    probe.value\nprint()",
        "net = lambda: probe.value",
    ],
)
def test_any_other_statement_may(tmp_path, source):
    assert not judge(tmp_path, source)


def test_so_may_a_module_that_has_finished(tmp_path):
    assert not judge(tmp_path, "probe.value", imported="import os\nos.environ.clear()")
