"""Place single cells in an atlas (Achim et al. 2015), with confidence from shuffled cells."""
