"""Yields for an Arrow table of bonds. A pandas DataFrame, or the file's path, works the same way."""

from pathlib import Path

from pyarrow import csv

import finbench

bonds = csv.read_csv(Path(__file__).with_name("bonds.csv"))
results = finbench.price("bonds", bonds)
# A keyword takes the place of a column.
at_par = finbench.price("bonds", bonds, clean_price=100)

for name, solved, par in zip(bonds["id"], results["yield"], at_par["yield"], strict=True):
    print(f"{name} yields {solved:.4%}, and at par {par:.4%}")
