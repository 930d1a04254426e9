"""The offline page on which to grade the drawn cases.

`vendor/` has the npm packages @panzoom/panzoom and papaparse, unchanged and with their licences.
"""
