"""The figures' colours. Blue and orange stay apart for colour-blind readers."""

INK, MUTED, RULE, PAPER = "#1f2933", "#5f6b76", "#c5ccd3", "#ffffff"
BLUE, ORANGE, PALE_BLUE = "#0072b2", "#d55e00", "#e3f0f8"
