"""Both games inside OpenSpiel."""
