"""What the study's figures add to the reports' colours."""

RULE, GREEN, PURPLE = "#d5dae0", "#00785a", "#a8478a"
DPI = 150
