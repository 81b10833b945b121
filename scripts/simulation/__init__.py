"""Simulated enrolments, on which the calibrator is fitted."""
