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
