"""The private torch names that benchcell uses, in one file for each compiler."""
