"""The built-in benchmarks. A reference that needs SciPy is imported where it is used, so commands start quickly."""

from finbench.benchmarks.autocallable import AUTOCALLABLE
from finbench.benchmarks.binomial import BINOMIAL
from finbench.benchmarks.black_scholes import BLACK_SCHOLES
from finbench.benchmarks.bonds import BONDS
from finbench.benchmarks.cva import CVA
from finbench.benchmarks.finite_difference import FINITE_DIFFERENCE
from finbench.benchmarks.greeks import GREEKS
from finbench.benchmarks.heston_calibration import HESTON_CALIBRATION
from finbench.benchmarks.heston_greeks import HESTON_GREEKS
from finbench.benchmarks.implied_vol import IMPLIED_VOL
from finbench.benchmarks.libor import LIBOR
from finbench.benchmarks.longstaff_schwartz import LONGSTAFF_SCHWARTZ
from finbench.benchmarks.monte_carlo import MONTE_CARLO
from finbench.benchmarks.quasi_monte_carlo import QUASI_MONTE_CARLO
from finbench.benchmarks.repo import REPO
from finbench.benchmarks.value_at_risk import VALUE_AT_RISK

BUILT_IN = (
    BLACK_SCHOLES,
    MONTE_CARLO,
    BONDS,
    REPO,
    GREEKS,
    IMPLIED_VOL,
    BINOMIAL,
    LONGSTAFF_SCHWARTZ,
    HESTON_GREEKS,
    LIBOR,
    QUASI_MONTE_CARLO,
    FINITE_DIFFERENCE,
    CVA,
    VALUE_AT_RISK,
    AUTOCALLABLE,
    HESTON_CALIBRATION,
)
__all__ = [
    "AUTOCALLABLE",
    "BINOMIAL",
    "BLACK_SCHOLES",
    "BONDS",
    "BUILT_IN",
    "CVA",
    "FINITE_DIFFERENCE",
    "GREEKS",
    "HESTON_CALIBRATION",
    "HESTON_GREEKS",
    "IMPLIED_VOL",
    "LIBOR",
    "LONGSTAFF_SCHWARTZ",
    "MONTE_CARLO",
    "QUASI_MONTE_CARLO",
    "REPO",
    "VALUE_AT_RISK",
]
