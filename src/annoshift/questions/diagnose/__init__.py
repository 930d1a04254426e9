"""`diagnose`: do two or more domains differ in grading, case mix or acquisition?"""
