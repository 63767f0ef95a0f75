from .projections import density as density
