"""Inputs far wider than the datasets'."""

from hypothesis import strategies as st


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def options(draw):
    spot = draw(powers_of_ten(-6, 9))
    return (
        draw(st.integers(0, 1)),
        spot,
        spot * draw(st.just(1.0) | st.floats(0.5, 2) | powers_of_ten(-6, 6)),
        draw(st.just(0.0) | powers_of_ten(-9, 2) | st.floats(0, 50)),
        draw(st.floats(-0.1, 1)),
        draw(st.floats(-0.1, 1)),
        draw(st.just(0.0) | powers_of_ten(-9, 1) | st.floats(0, 5)),
    )
