"""Everything over subsets of columns: scores, the factor, searches, enumeration and the chain."""
