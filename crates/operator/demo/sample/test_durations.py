import unittest

from durations import seconds


class SecondsTest(unittest.TestCase):
    def test_one_unit(self):
        self.assertEqual(seconds("2m"), 120)

    def test_several_units(self):
        self.assertEqual(seconds("1h30m"), 5400)

    def test_nonsense(self):
        with self.assertRaises(ValueError):
            seconds("soon")
