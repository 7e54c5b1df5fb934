"""The account of a load: every record read is stored, or dropped for a reason."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

EXAMPLES_KEPT = 10


@dataclass
class Ledger:
    """Counts of records. `notes` counts what is worth knowing but did not cost a record."""

    unit: str
    read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def stored(self) -> int:
        """Records that were read and not dropped."""
        return self.read - sum(self.dropped.values())

    def drop(self, reason: str, count: int, examples: Iterable[str] = ()) -> None:
        """Count records that are left out. Only the first few `examples` are consumed."""
        self._count(self.dropped, reason, count, examples)

    def note(self, remark: str, count: int, examples: Iterable[str] = ()) -> None:
        """Count something about records that are kept."""
        self._count(self.notes, remark, count, examples)

    def why_empty(self) -> str:
        """The main reason why nothing is left, for an error message."""
        if not self.dropped:
            return f"there are no {self.unit}"
        reason = max(self.dropped, key=self.dropped.__getitem__)
        example = "".join(f" ({text})" for text in self.examples.get(reason, [])[:1])
        return f"{self.dropped[reason]:,} of {self.read:,} {self.unit}: {reason}{example}"

    def plus(self, other: "Ledger") -> "Ledger":
        """The account of both loads together."""
        total = Ledger(self.unit, self.read + other.read)
        for part in (self, other):
            for mine, theirs in ((total.dropped, part.dropped), (total.notes, part.notes)):
                for key, count in theirs.items():
                    total._count(mine, key, count, part.examples.get(key, ()))
        return total

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Ledger":
        """The reverse of `as_dict`."""
        return cls(**{name: value for name, value in stored.items() if name != "stored"})

    def as_dict(self) -> dict[str, Any]:
        """The form that is stored and shown."""
        return {"unit": self.unit, "read": self.read, "stored": self.stored} | vars(self)

    def _count(self, counts: dict[str, int], key: str, count: int, examples: Iterable[str]) -> None:
        if count:
            counts[key] = counts.get(key, 0) + int(count)
            kept = self.examples.get(key, [])
            kept += islice(examples, EXAMPLES_KEPT - len(kept))
            if kept:
                self.examples[key] = kept
