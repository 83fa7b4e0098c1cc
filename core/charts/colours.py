"""The colours of every chart."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY, LIGHT_GREY, GRID, INK = "#8794a7", "#b9c4d3", "#e9eef5", "#35445a"

HEATMAP_SCALE = ("#f4f8fc", SKY)  # Light enough for dark figures on every cell.
WEIGHT_SCALE = (BLUE, ORANGE, VERMILION)
