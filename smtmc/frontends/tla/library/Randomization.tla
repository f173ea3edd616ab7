---- MODULE Randomization ----
\* RandomSubset is built in.
LOCAL INSTANCE FiniteSets
LOCAL INSTANCE Naturals
LOCAL INSTANCE TLC

RandomSetOfSubsets(draws, meanSize, set) ==
    {{element \in set : RandomElement(1..Cardinality(set)) <= meanSize} : draw \in 1..draws}
TestRandomSetOfSubsets(draws, meanSize, set) ==
    [trial \in 1..5 |-> Cardinality(RandomSetOfSubsets(draws, meanSize, set))]
====
