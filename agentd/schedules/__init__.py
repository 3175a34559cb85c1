"""Turns that start by themselves: when they are due, what is stored of them, and who starts them."""
