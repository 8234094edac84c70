"""Reports get shared, so they keep no absolute path, user name or host name."""

import getpass
import re
import socket
from contextlib import suppress
from pathlib import Path

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PART = r"""[^\s/\\'"<>|,;:()\[\]]+"""
_ROOT = r"(?:~[\w.-]*[\\/]|[A-Za-z]:[\\/]+|\\{2,}|file:/+|/+)"
# A folder's name may hold a space or two, as in "Jo Smith" or "My Project".
_WORD = _PART.replace("[^", "[^.")
_FOLDER = rf"(?:{_WORD} ){{0,2}}{_PART}[\\/]+"
_ABSOLUTE = re.compile(rf"(?<![\w.<*/\\…\])}}-]){_ROOT}(?:{_FOLDER})+(?:{_PART})?")
_HOME = re.compile(rf"\b(home|Users)([\\/]+)(?:{_PART}(?: {_PART})?(?=[\\/])|{_PART})")
_HOSTS = (
    (re.compile(r"\b(?!file:)([a-z][a-z0-9+]{1,15}://)[^\s/'\"<>)]+"), r"\1[host]"),
    # TensorBoard names its files, and by default its folders, after the machine.
    (re.compile(rf"(tfevents\.\d+\.){_PART}"), r"\1[host]"),
    (re.compile(rf"([A-Z][a-z]{{2}}\d\d_\d\d-\d\d-\d\d_){_PART}"), r"\1[host]"),
)
_ADDRESSES = (
    (re.compile(r"(?<![\w.+-])[\w.+-]+@[A-Za-z][\w-]*(?:\.[\w-]+)*"), "[user]@[host]"),
    (re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"), "[host]"),
    (re.compile(r"""\b(host(?:name)?|user(?:name)?)(=['"]?| ['"])[\w.-]+"""), r"\1\2[hidden]"),
)
# These name nobody, and are ordinary words in a message.
_IMPERSONAL = {"admin", "app", "default", "localhost", "root", "runner", "test", "user", "worker"}


def shareable(text: object) -> str:
    """Any text of a report: paths lose their start, and control characters are spelt out.

    A deep path keeps its last folder, since that may be all that tells two policies apart.
    """
    return _without_paths(text, keep_folder=True)


def anonymous(text: object) -> str:
    """Free text, such as a note, a file's name or an error: it also loses names of people and machines."""
    words = _without_paths(text, keep_folder=False)
    for pattern, replacement in _ADDRESSES:
        words = pattern.sub(replacement, words)
    return _without_own_names(words)


def _without_paths(text: object, keep_folder: bool) -> str:
    def ending(path: re.Match[str]) -> str:
        parts = re.findall(r"[^\\/]+", path[0])
        return _without_own_names("/".join(["…", *parts[-2 if keep_folder and len(parts) > 3 else -1 :]]))

    words = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], " ".join(str(text).splitlines()))
    if not any(mark in words for mark in ("/", "\\", "_", "tfevents")):
        return words
    for pattern, replacement in _HOSTS:
        words = pattern.sub(replacement, words)
    return _ABSOLUTE.sub(ending, _HOME.sub(r"\1\2USER", words))


def _without_own_names(words: str) -> str:
    for name, stand_in in _own_names():
        words = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, words, flags=re.IGNORECASE)
    return words


def _own_names() -> list[tuple[str, str]]:
    host = socket.gethostname()
    names = {host: "[host]", host.partition(".")[0]: "[host]"}
    with suppress(KeyError, OSError, RuntimeError):  # a container's user may have no name
        names |= {getpass.getuser(): "[user]", Path.home().name: "[user]"}
    return [pair for pair in names.items() if len(pair[0]) > 1 and pair[0].lower() not in _IMPERSONAL]
