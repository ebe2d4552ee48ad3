from scipy.special import erf

__all__ = ["erf"]
