---- MODULE Bounded ----
EXTENDS Naturals
VARIABLE n
Init == n = 0
Next == n' = (n + 1) % 3
Small == n < 2
Rising == [][n' > n]_n
====
