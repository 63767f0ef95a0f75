"""The dock that maps single cells, and its layers."""
