"""Private. Fitted models: one against one, a predictor, calibration."""
