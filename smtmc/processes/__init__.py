"""Child processes: forking, messages, deadlines, time slicing and portfolios."""
