---- MODULE Combinatorics ----
EXTENDS Naturals
LOCAL INSTANCE Core

factorial[number \in Nat] == Fold( *, 1, Sorted(1..number))
choose(size, taken) == Fold(LAMBDA ways, step : (ways * (size - step + 1)) \div step, 1, Sorted(1..taken))
====
