"""What the study's figures share. Blue and orange stay apart for colour-blind readers."""

INK, MUTED, RULE = "#1f2933", "#5f6b76", "#d5dae0"
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#d55e00", "#00785a", "#a8478a"
DPI = 150
