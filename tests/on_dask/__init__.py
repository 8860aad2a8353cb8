"""Tests that share one cluster."""
