"""`drift`: when did grading change?"""
