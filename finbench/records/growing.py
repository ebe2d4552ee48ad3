"""A JSON record that is whole on disk after every case, and whose saving costs no more than its size.

Each of its two lists is followed by spaces. A new case is written over them, in one call and in blocks that the file
already has. When they run out, the file is replaced by one with twice the room.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from finbench.tables.files import replacing

LISTS = ("benchmarks", "untimed")


class GrowingRecord:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lists = {name: bytearray() for name in LISTS}
        # For each list in the file: where it starts, the bytes of it that are written, and its room.
        self._places: dict[str, tuple[int, int, int]] = {}

    def set_head(self, head: Mapping[str, Any]) -> None:
        """The fields that come before the lists. The next save replaces the file."""
        self._opening = json.dumps(head, indent=1).removesuffix("\n}").encode()
        self._places = {}

    def add(self, name: str, entry: Mapping[str, Any]) -> None:
        self._lists[name] += b"," * bool(self._lists[name]) + json.dumps(entry, indent=1, allow_nan=False).encode()

    def save(self) -> None:
        if self._places and all(len(self._lists[name]) <= room for name, (*_, room) in self._places.items()):
            with contextlib.suppress(OSError), self._path.open("rb+", buffering=0) as file:
                for name, (start, written, room) in self._places.items():
                    file.seek(start + written)
                    if file.write(self._lists[name][written:]) < len(self._lists[name]) - written:
                        raise OSError
                    self._places[name] = start, len(self._lists[name]), room
                os.fsync(file.fileno())
                return
        # Most runs have one case, and need no room.
        self._replace(room_factor=2 if self._places else 1)

    def close(self) -> None:
        """Leave the file without its spare room."""
        if not self._places or any(
            not len(self._lists[name]) == done == room for name, (_, done, room) in self._places.items()
        ):
            self._replace(room_factor=1)

    def _replace(self, room_factor: int) -> None:
        data, places = bytearray(self._opening), {}
        for name, entries in self._lists.items():
            data += f',\n "{name}": ['.encode()
            places[name] = len(data), len(entries), room_factor * len(entries)
            data += entries.ljust(room_factor * len(entries)) + b"]"
        with replacing(self._path) as draft:
            draft.write_bytes(data + b"\n}\n")
        self._places = places
