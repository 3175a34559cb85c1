"""Scores a judge on labelled cases."""
