"""Declares an option once, as a field of a request.

The parser, the Python keywords, the saved form and the printed command are derived from the fields.
"""

from __future__ import annotations

import dataclasses
import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, ClassVar, TypeVar

from ..errors import InputError, nearest
from ..manifest.overrides import Overrides
from ..manifest.settings import SETTINGS

AnyRequest = TypeVar("AnyRequest", bound="Request")


class Form(Enum):
    """How many values an option takes."""

    SWITCH = auto()
    ONE = auto()  # if it is given twice, the last counts
    REPEATED = auto()  # one each time that it is given
    SEVERAL = auto()  # all the words that follow it


@dataclass(frozen=True, kw_only=True)
class Option:
    """One option of a command, or one of its arguments that have no flag."""

    help: str
    metavar: str | None
    form: Form
    flag: str | None  # as the user types it, such as `--out`
    read: Callable[[str], object] = str  # raises InputError for a bad value
    choices: Sequence[str] = ()
    is_required: bool = False
    repeats: bool = True  # whether a command that measures some cells again has it too
    section: str | None = None  # its heading in --help
    field: str = ""  # where the request holds it
    setting: str | None = None  # its key in a manifest, and in the field `overrides`

    @property
    def keyword(self) -> str:
        """Its name in the Python API and in run.json."""
        name = self.flag.lstrip("-").replace("-", "_") if self.flag else self.field
        return f"{name}_" if keyword.iskeyword(name) or name == "self" else name

    def value_of(self, given: object) -> object:
        """Checks and converts a value that is neither None nor False."""
        if self.form is Form.SWITCH:
            if given is not True:
                raise InputError(f"{self.keyword} must be True or False, not {given!r}")
            return True
        if given is True and not self.setting:
            raise InputError(f"{self.keyword} needs a value, not True")
        items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        if not items:
            raise InputError(f"{self.keyword} is empty; give it a value, or leave it out")
        if self.setting:  # it is checked along with the manifest
            return given
        values = tuple(self._checked(str(item)) for item in items)
        return values[-1] if self.form is Form.ONE else values

    def _checked(self, text: str) -> object:
        if self.choices and text not in self.choices:
            *others, last = self.choices
            hint = nearest(text, self.choices, otherwise="see --help")
            raise InputError(
                f"{self.flag} must be {', '.join(others)} or {last}, not {text!r}; {hint}"
            )
        return self.read(text)

    def words(self, saved: Any) -> list[str]:
        """Writes a value of `Request.to_keywords`, so that no part of it looks like a flag."""
        texts = saved if isinstance(saved, list) else [saved]
        if self.flag and self.form is Form.SWITCH:
            return [self.flag]
        if self.flag is None or self.form is Form.SEVERAL:
            paths = [f"./{text}" if text.startswith("-") else text for text in texts]
            return [self.flag, *paths] if self.flag else paths
        words: list[str] = []
        for text in texts:
            words += [f"{self.flag}={text}"] if text.startswith("-") else [self.flag, text]
        return words


def option(
    metavar: str | None, help: str, form: Form = Form.ONE, default: object = None, **details: Any
) -> Any:
    """Declares a field as an option. Without a `flag`, its flag is named after the field."""
    declared = Option(help=help, metavar=metavar, form=form, **{"flag": "", **details})
    if form in (Form.REPEATED, Form.SEVERAL):
        default = ()
    return dataclasses.field(default=default, metadata={Option: declared})


def switch(help: str, **details: Any) -> Any:
    """Declares a field as an option that takes no value."""
    return option(None, help, Form.SWITCH, default=False, **details)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The base of every request. A field of the type `Overrides` gives each setting a flag."""

    command: ClassVar[str]
    compares: ClassVar[bool] = False  # whether it has the settings that only two sides need

    @classmethod
    def options(cls) -> list[Option]:
        """Returns the arguments without a flag, and then the command's own options first."""
        fields = {field.name: field for field in dataclasses.fields(cls)}
        declared = (name for base in cls.__mro__ for name in vars(base).get("__annotations__", ()))
        options = []
        for name in dict.fromkeys(filter(fields.__contains__, declared)):
            if fields[name].default_factory is Overrides:
                options += _setting_options(cls.compares)
            else:
                found = replace(fields[name].metadata[Option], field=name)
                flag = "--" + name.replace("_", "-") if found.flag == "" else found.flag
                options.append(replace(found, flag=flag))
        return sorted(options, key=lambda one: (one.flag is not None, one.section is not None))

    @classmethod
    def from_keywords(cls: type[AnyRequest], keywords: Mapping[str, object]) -> AnyRequest:
        """Reads the options by their Python keywords. None and False mean not given."""
        options = {one.keyword: one for one in cls.options()}
        values: dict[str, Any] = {}
        settings = {}
        for name, given in keywords.items():
            if name not in options:
                raise TypeError(f"unexpected keyword argument {name!r}")
            if given is None or given is False:
                continue
            if setting := options[name].setting:
                settings[setting] = options[name].value_of(given)
            else:
                values[options[name].field] = options[name].value_of(given)
        if settings:
            values["overrides"] = Overrides().with_values(**settings)
        return cls(**values)

    def to_keywords(self) -> dict[str, Any]:
        """Returns the options that are not at their defaults: each as True, a text or a list."""
        defaults, keywords = self._defaults(), dict[str, Any]()
        for one in self.options():
            value = getattr(self, one.field)
            if one.setting:
                value = tuple(value.words.get(one.setting, ()))
            if isinstance(value, tuple):
                if value:
                    keywords[one.keyword] = list(map(str, value))
            elif value != defaults[one.field]:
                keywords[one.keyword] = True if value is True else str(value)
        return keywords

    def to_words(self) -> list[str]:
        """Returns the arguments of `benchcell` that make this request."""
        keywords = self.to_keywords()
        given = (one for one in self.options() if one.keyword in keywords)
        return [self.command, *(word for one in given for word in one.words(keywords[one.keyword]))]

    def repeated(self: AnyRequest, **changes: Any) -> AnyRequest:
        """Returns the request without the options that concern only this time, such as --out."""
        defaults = self._defaults()
        dropped = {one.field: defaults[one.field] for one in self.options() if not one.repeats}
        return replace(self, **{**dropped, **changes})

    def _defaults(self) -> dict[str, Any]:
        return {field.name: field.default for field in dataclasses.fields(self)}


def _setting_options(comparing: bool) -> list[Option]:
    return [
        Option(
            help=setting.description,
            metavar=setting.flag.metavar,
            form=Form.REPEATED,
            flag=setting.option,
            section="settings (each replaces the manifest's value)",
            field="overrides",
            setting=setting.name,
        )
        for setting in SETTINGS
        if setting.flag and (comparing or not setting.flag.comparisons_only)
    ]
