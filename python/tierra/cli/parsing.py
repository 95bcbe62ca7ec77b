"""From words to options, and the help."""

import difflib
import getopt
import re
from typing import Any, NamedTuple

from tierra.cli.table import COMMANDS, Option, options_of
from tierra.errors import InputError

_WHOLE = {"N"}
_REAL = {"P", "Q", "SHARE", "DEX", "WIDTH", "K", "MICRON", "POWER", "LOGG"}


class Invocation(NamedTuple):
    argument: str
    given: list[tuple[str, Any]]
    """Options in the order typed, with underscores in their names."""


def overview() -> str:
    commands = "\n".join(f"  {name:<10}{command.summary}" for name, command in COMMANDS.items())
    return (
        "tierra: what an exoplanet's atmosphere is made of, from its transmission spectrum\n\n"
        "usage: tierra COMMAND [options]\n       tierra COMMAND --help\n       tierra "
        f"--version\n\ncommands:\n{commands}\n\n"
        "Outputs are always new. The exit status is 0 for a result, abstentions "
        "included, and 2 for bad input."
    )


def _spelled(option: Option) -> str:
    return f"--{option.name} {option.value}".strip()


def command_help(name: str) -> str:
    command = COMMANDS[name]
    usage = [
        name,
        command.argument,
        *(_spelled(option) for option in command.options if option.required),
        "[options]",
    ]
    groups: dict[str, list[str]] = {}
    for option in options_of(command):
        groups.setdefault(option.group, []).append(f"  {_spelled(option):<29} {option.help}")
    if len(groups) > 1:
        groups["other options"] = groups.pop("options")
    first, *others = ("\n".join([f"{title}:", *lines]) for title, lines in groups.items())
    parts = [
        f"usage: tierra {' '.join(filter(None, usage))}",
        f"{command.summary[0].upper()}{command.summary[1:]}.",
    ]
    return "\n\n".join(
        filter(None, [*parts, first, f"example:\n  tierra {command.example}", *others, command.notes])
    )


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--{option} needs a number, with a decimal point, not {text!r}") from None


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _value(option: Option, text: str) -> Any:
    if not option.value:
        return True
    if not text.strip():
        raise InputError(f"--{option.name} needs a value")
    if option.value in _WHOLE:
        if not re.fullmatch(r"[0-9]{1,20}", text):
            raise InputError(f"--{option.name} needs a whole number, not {text!r}")
        return int(text)
    if option.value == "LOW:HIGH":
        ends = text.split(":")
        if len(ends) != 2:
            raise InputError(
                f"--{option.name} needs LOW:HIGH in microns, such as 2.3:5.3 or 2.3:, not {text!r}"
            )
        return [number(option.name, end or default) for end, default in zip(ends, ("0", "inf"), strict=True)]
    return number(option.name, text) if option.value in _REAL else text


def parse(name: str, words: list[str]) -> Invocation:
    command = COMMANDS[name]
    options = {f"--{option.name}": option for option in options_of(command)}
    advice = f"see tierra {name} --help"
    try:
        pairs, arguments = getopt.gnu_getopt(
            words, "", [f"{option.name}=" if option.value else option.name for option in options.values()]
        )
    except getopt.GetoptError as error:
        likely = difflib.get_close_matches(f"--{error.opt}", options.keys() - {f"--{error.opt}"}, 1, 0.85)
        raise InputError(f"{error}; {f'did you mean {likely[0]}?' if likely else advice}") from None
    flags = [flag for flag, _ in pairs]
    missing = [flag for flag, option in options.items() if option.required and flag not in flags]
    missing += [command.argument] if command.argument and not arguments else []
    if missing:
        raise InputError(f"{name} needs {', '.join(missing)}; {advice}")
    if extra := arguments[bool(command.argument) :]:
        raise InputError(f"unexpected argument {extra[0]!r}; {advice}")
    if twice := [flag for flag in flags if flags.count(flag) > 1 and not options[flag].repeats]:
        raise InputError(f"{twice[0]} is given more than once")
    return Invocation(
        "".join(arguments),
        [(options[flag].key, _value(options[flag], text)) for flag, text in pairs],
    )
