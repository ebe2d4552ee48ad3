"""A grid of calls over strike and expiry, their Greeks, and their volatilities back from their prices."""

import numpy as np

import finbench

strikes = np.array([90.0, 100.0, 110.0])
expiries = np.array([[0.25], [1.0]])
terms = {"type": "call", "spot": 100, "strike": strikes, "expiry": expiries, "rate": 0.05}

greeks = finbench.price("greeks", **terms, volatility=0.2)
print("price", greeks["price"].round(4).tolist())
print("delta", greeks["delta"].round(4).tolist())

solved = finbench.price("implied-vol", **terms, price=greeks["price"])
print("implied volatility", solved["implied_volatility"].round(10).tolist())
