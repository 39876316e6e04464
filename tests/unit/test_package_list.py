"""setup.cfg lists the packages by hand, because they lie under more than one source folder."""

import configparser

from project import ROOT


def test_setup_cfg_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    on_disk = {
        ".".join(module.parent.relative_to(ROOT / source).parts)
        for source in ("driver", "child")
        for module in (ROOT / source).rglob("*.py")
    }
    assert set(config["options"]["packages"].split()) == on_disk | {"benchcell.shipped"}
