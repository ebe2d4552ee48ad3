"""Published values that both the references and the kernels must give."""

OPTION_COLUMNS = ("type", "spot", "strike", "expiry", "rate", "dividend", "volatility")
CALL, PUT = 0, 1
PRICED_OPTIONS = [
    ((CALL, 42, 40, 0.75, 0.04, 0.08, 0.35), 5.097547717726159),
    ((CALL, 100, 100, 0, 0.05, 0, 0.2), 0),
    ((PUT, 90, 100, 1, 0.05, 0, 0), 5.122942450071401),
    ((PUT, 4600, 4400, 5 / 365, 0.01, 0, 0.19), 0.837850677919851),
    ((CALL, 100, 100, 1, -0.0062, 0, 0.2), 7.683200687512428),
]
DEFAULT_MONTE_CARLO_PRICE = 8.096557579030904

# Counter, key and output, from Random123's known-answer tests.
PHILOX = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]

BOND_COLUMNS = ("issue", "maturity", "settlement", "coupon", "clean_price", "frequency", "day_count")
REPO_COLUMNS = (*BOND_COLUMNS, "delivery", "repo_rate", "strike")
THIRTY_360, ACT_ACT = 0, 1
# Each bond, its yield and its accrued interest.
PRICED_BONDS = [
    (("1998-09-15", "2001-06-10", "2000-02-14", 0.08, 89.97693786, 2, THIRTY_360), 0.167292646116, 1.422222222222),
    (("2024-06-30", "2031-06-30", "2024-08-29", 0.0425, 102, 2, ACT_ACT), 0.039130041190, 0.692934782609),
    (("2022-08-31", "2024-08-31", "2023-12-18", 0.0325, 98.75, 2, ACT_ACT), 0.050816232975, 0.973214285714),
    (("2020-05-15", "2030-05-15", "2021-05-15", 0, 103.5, 1, ACT_ACT), -0.003815084748, 0),
    (("2023-11-20", "2033-03-01", "2024-01-10", 0.05, 97.25, 2, THIRTY_360), 0.053850745466, 0.694444444444),
]
BOND_WITH_NO_YIELD = ("2020-07-31", "2025-07-31", "2025-07-30", 0.05, 100, 2, THIRTY_360)
REPO = (*PRICED_BONDS[0][0], "2000-10-15", 0.05, 91.5745)
REPO_VALUES = {
    "income": 3.936039360394,
    "dirty_forward": 90.427148701846,
    "npv": -1.109743329757,
    "implied_repo": 0.069354596277,
}

# With a price in the volatility's place.
BELOW_INTRINSIC = (CALL, 4127.83, 2600, 133 / 252, 0.01, 0, 1529.75)
AMERICAN_OPTIONS = [((PUT, 90, 100, 1, 0.05, 0, 0), 10), ((CALL, 100, 80, 3, -0.05, 0, 0.03), 20)]
