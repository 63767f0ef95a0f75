from .projections import density as density
from .stability import chance as chance
from .stability import error_bound as error_bound
from .stability import localization as localization
from .stability import noise_against_subsampling as noise_against_subsampling
from .stability import overlap_against_support as overlap_against_support
from .stability import overlaps as overlaps
