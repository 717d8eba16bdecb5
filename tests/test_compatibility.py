"""A program written against the last release keeps working: see `surface.py`."""

import json
from pathlib import Path

import pytest
import surface

RELEASED = json.loads((Path(__file__).parent / "released.json").read_text("utf-8"))


def breaks(name, released, now):
    """Each way in which a call that was right under the released parameters is no longer."""
    by_name = {spelled.strip("*").partition("=")[0]: spelled for spelled in now}
    for at, spelled in enumerate(released):
        key, has_default, default = spelled.strip("*").partition("=")
        current = by_name.pop(key, None)
        if current is None:
            yield f"{name} has lost {key}"
        elif not spelled.startswith("*") and now[at : at + 1] != [current.strip("*")]:
            yield f"{name} has moved {key}"
        elif has_default and current.partition("=")[2] != default:
            yield f"{name} has changed {spelled} to {current}"
    for spelled in by_name.values():
        if "=" not in spelled and not spelled.startswith("**"):
            yield f"{name} needs {spelled}"


def test_every_released_name_takes_its_released_arguments():
    now, faults = surface.library(), []
    for name, released in RELEASED["library"].items():
        if name not in now:
            faults.append(f"{name} is gone")
        elif released is not None:
            faults += breaks(name, released, now[name] or [])
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_released_flag_is_there(command):
    assert set(RELEASED["flags"][command]) - set(surface.flags()[command]) == set()


@pytest.mark.parametrize(
    "now", [["a"], ["b=1", "a"], ["a", "*b=1"], ["a", "b=2"], ["a", "b"], ["a", "b=1", "*c"]]
)
def test_each_kind_of_break_is_found(now):
    assert list(breaks("f", ["a", "b=1"], now))
    assert not list(breaks("f", ["a", "b=1"], ["a", "b=1", "c=2", "*d=3", "**e"]))
