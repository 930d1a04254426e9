"""`raters`: which of many raters grade higher, lower or more noisily than the rest?"""
