import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd_count(self):
        assert median([3, 1, 2]) == 2

    def test_even_count(self):
        assert median([4, 1, 3, 2]) == 2.5
