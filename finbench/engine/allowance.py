"""`--tolerance`: timing answers that are outside the benchmark's tolerance, without ever passing them."""

import dataclasses
from dataclasses import dataclass

from finbench.engine.validation import Verdict


@dataclass
class Allowance:
    """The errors that don't fail a case. All its launches share one, so none that was admitted is forgotten."""

    # Both are multiples of the benchmark's tolerance.
    factor: float = 1.0
    worst_admitted: float = 0.0

    def admit(self, accuracy: Verdict) -> Verdict:
        """A verdict on accuracy alone, without its failure if the error is within the factor."""
        if not 1 < accuracy.error_ratio <= self.factor:
            return accuracy
        self.worst_admitted = max(self.worst_admitted, accuracy.error_ratio)
        return dataclasses.replace(accuracy, wrong=0, fault="", fault_without_values="")
