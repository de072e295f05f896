"""Studies on the model alone: scans, the paper's simulation study, tuning, and a scikit-learn transformer.

Import each from its own module, so that reading a scan does not load joblib or scikit-learn.
"""
