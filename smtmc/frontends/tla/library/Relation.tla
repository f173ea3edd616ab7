---- MODULE Relation ----
\* A relation is a function from pairs to Booleans. The operators named ...Under take an operator instead.
EXTENDS Naturals, FiniteSets
LOCAL INSTANCE Core

IsReflexiveUnder(Holds(_, _), set) == \A a \in set : Holds(a, a)
IsIrreflexiveUnder(Holds(_, _), set) == ~\E a \in set : Holds(a, a)
IsSymmetricUnder(Holds(_, _), set) == \A a, b \in set : Holds(a, b) => Holds(b, a)
IsAsymmetricUnder(Holds(_, _), set) == \A a, b \in set : Holds(a, b) => ~Holds(b, a)
IsAntiSymmetricUnder(Holds(_, _), set) == \A a, b \in set : a # b /\ Holds(a, b) => ~Holds(b, a)
IsTransitiveUnder(Holds(_, _), set) == \A a, b \in set : Holds(a, b) => \A c \in set : Holds(b, c) => Holds(a, c)
LOCAL IsLinearUnder(Holds(_, _), set) == \A a, b \in set : a # b /\ ~Holds(a, b) => Holds(b, a)

IsStrictlyPartiallyOrderedUnder(Holds(_, _), set) == IsAsymmetricUnder(Holds, set) /\ IsTransitiveUnder(Holds, set)
IsPartiallyOrderedUnder(Holds(_, _), set) ==
    IsReflexiveUnder(Holds, set) /\ IsAntiSymmetricUnder(Holds, set) /\ IsTransitiveUnder(Holds, set)
IsStrictlyTotallyOrderedUnder(Holds(_, _), set) ==
    IsStrictlyPartiallyOrderedUnder(Holds, set) /\ IsLinearUnder(Holds, set)
IsTotallyOrderedUnder(Holds(_, _), set) == IsPartiallyOrderedUnder(Holds, set) /\ IsLinearUnder(Holds, set)

IsReflexive(pairs, set) == IsReflexiveUnder(LAMBDA a, b : pairs[a, b], set)
IsIrreflexive(pairs, set) == IsIrreflexiveUnder(LAMBDA a, b : pairs[a, b], set)
IsSymmetric(pairs, set) == IsSymmetricUnder(LAMBDA a, b : pairs[a, b], set)
IsAsymmetric(pairs, set) == IsAsymmetricUnder(LAMBDA a, b : pairs[a, b], set)
IsAntiSymmetric(pairs, set) == IsAntiSymmetricUnder(LAMBDA a, b : pairs[a, b], set)
IsTransitive(pairs, set) == IsTransitiveUnder(LAMBDA a, b : pairs[a, b], set)
IsStrictlyPartiallyOrdered(pairs, set) == IsStrictlyPartiallyOrderedUnder(LAMBDA a, b : pairs[a, b], set)
IsPartiallyOrdered(pairs, set) == IsPartiallyOrderedUnder(LAMBDA a, b : pairs[a, b], set)
IsStrictlyTotallyOrdered(pairs, set) == IsStrictlyTotallyOrderedUnder(LAMBDA a, b : pairs[a, b], set)
IsTotallyOrdered(pairs, set) == IsTotallyOrderedUnder(LAMBDA a, b : pairs[a, b], set)

\* Warshall's algorithm.
TransitiveClosure(pairs, set) ==
    Fold(LAMBDA known, via : [a, b \in set |-> known[a, b] \/ (known[a, via] /\ known[via, b])],
         [a, b \in set |-> pairs[a, b]], Sorted(set))
ReflexiveTransitiveClosure(pairs, set) == TransitiveClosure([a, b \in set |-> a = b \/ pairs[a, b]], set)
IsConnected(pairs, set) == ReflexiveTransitiveClosure(pairs, set) = [a, b \in set |-> TRUE]
====
