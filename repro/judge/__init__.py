"""A log, the results files and the ending of a run, turned into a verdict and a signature."""
