"""Prints joblib's count of workers, and the number of OpenMP threads that each may start."""

import os

import joblib

shares = joblib.Parallel(n_jobs=-1)(joblib.delayed(os.getenv)("OMP_NUM_THREADS") for _ in range(2))
print(joblib.effective_n_jobs(-1), *shares)
