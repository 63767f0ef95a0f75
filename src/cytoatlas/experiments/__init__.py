"""What-ifs on a panel, and the comparison of two fits."""
