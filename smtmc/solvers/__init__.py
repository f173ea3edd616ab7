"""SAT and SMT solvers behind one interface, and circuits unrolled into them."""
