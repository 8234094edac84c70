"""Digests of installed packages, so that upgrading a simulator or reinstalling a policy is noticed."""

import re
import sys
from functools import cached_property
from pathlib import Path

from rlassay import __version__
from rlassay.suites.fingerprints import ABSENT, digest_of


class Packages:
    """Reads the hashes that the installer wrote into each distribution's RECORD."""

    def digest(self, name: str) -> str:
        if name == "rlassay":
            return __version__
        start = b"\n" + name.encode(errors="replace")
        hashed = re.compile(re.escape(start) + rb"[./][^\n,]*,sha[^\n]*")
        records = (record for record in self._records if start + b"/" in record or start + b"." in record)
        lines = sorted(line for record in records for line in hashed.findall(record))
        return digest_of(b"".join(lines)) if lines else ABSENT

    @cached_property
    def _records(self) -> list[bytes]:
        places = dict.fromkeys(place for place in sys.path if place.endswith("-packages"))
        return [b"\n" + file.read_bytes() for at in places for file in Path(at).glob("*.dist-info/RECORD")]
